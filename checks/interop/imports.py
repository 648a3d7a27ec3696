"""Each sample of an app's file imports as expected, also as other editors and systems would have saved it."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

from harness import Tally, expect, scratch_home

VARIATIONS: dict[str, Callable[[str], bytes]] = {
    "LF": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "no last line end": lambda text: text.rstrip().encode(),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("samples", type=Path, help="a folder of files, with expected.json")
    options, tally = parser.parse_args(), Tally()
    for name, expected in json.loads((options.samples / "expected.json").read_bytes()).items():
        sample: Path = options.samples / name
        text = sample.read_text("utf-8-sig")
        forms = {"as it is": sample.read_bytes()} | {form: save(text) for form, save in VARIATIONS.items()}
        with tally.check(name), scratch_home() as home:
            command = [str(options.binary.resolve()), "import", name]
            for form, contents in forms.items():
                (home.path / name).write_bytes(contents)
                found = json.loads(home.run([*command, "--dry-run", "--json", "--show-secrets"]))
                expect(found == expected, f"{form}: {found}")
            home.run([*command, "--no-start"])
            saved = (home.path / "config.json").read_text()
            expect("fake-" not in saved, f"a key is still inline: {saved}")
            expect(len(json.loads(saved)["mcpServers"]) == len(expected), f"not all were saved: {saved}")
    return tally.finish()


if __name__ == "__main__":
    sys.exit(main())
