use std::time::Duration;

use trunkline_script::Limits;

use crate::{failure, run};

async fn assert_all_fail(codes: &[&str], limits: Limits, expected: &str) {
    for code in codes {
        let failure = failure(code, limits).await;
        assert!(failure.contains(expected), "{code}: {failure}");
    }
}

#[tokio::test]
async fn running_time_is_limited_and_waiting_is_not() {
    let limits = Limits { cpu: Duration::from_millis(300), ..Limits::default() };
    let codes = [
        "for (;;);",
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await 0",
        "for (;;) new Promise(() => { for (;;); })",
        "const Alias = Promise; for (;;) new Alias(() => { for (;;); })",
        "const again = () => { Promise.resolve().then(again) }; again(); await tools.echo()",
        "/(a+)+$/.test('a'.repeat(64) + '!')",
        "const text = 'a'.repeat(2e5); for (;;) text.indexOf('b')",
        "throw { toJSON() { for (;;); } }",
    ];
    assert_all_fail(&codes, limits, "CPU time limit of 300ms").await;
    assert_eq!(run("return tools.slow()", limits).await.unwrap().value, "late");
}

#[tokio::test]
async fn memory_is_limited() {
    let codes = [
        "const all = []; for (;;) all.push({ n: all.length })",
        "let list; for (;;) list = { list }",
        "const all = []; for (;;) all.push(await new Array(1000).fill(0))",
        "let text = 'x'; for (;;) text += text",
        "new ArrayBuffer(1e9)",
        "await tools.huge()",
        "const text = 'x'.repeat(1e6); for (;;) tools.hang({ text })",
    ];
    assert_all_fail(&codes, Limits { memory_bytes: 8 << 20, ..Limits::default() }, "memory limit of 8 MiB").await;
}

#[tokio::test]
async fn depth_is_limited() {
    let codes = ["const down = () => down() + 1; down()", "JSON.parse('['.repeat(1e6))"];
    assert_all_fail(&codes, Limits::default(), "line 1: the script passed its stack limit").await;
}

#[tokio::test]
async fn a_promise_that_cannot_settle_fails_at_once() {
    let codes = ["await new Promise(() => {})", "await tools.echo(); return new Promise(() => {})"];
    assert_all_fail(&codes, Limits::default(), "can never settle").await;
}

#[tokio::test]
async fn calls_are_limited() {
    let limits = Limits { calls: 2, ..Limits::default() };
    let codes = ["for (;;) await tools.echo()", "for (;;) try { await tools.echo() } catch {}"];
    assert_all_fail(&codes, limits, "limit of 2 tool calls").await;
    assert_all_fail(&["await Promise.all([1, 2, 3].map(n => tools.echo({ n })))"], limits, "No tool was called").await;
    assert_eq!(run("await tools.echo(); return tools.echo()", limits).await.unwrap().value, "{}");
}

#[tokio::test]
async fn output_is_limited() {
    let limits = Limits { output_bytes: 10, ..Limits::default() };
    assert_all_fail(&["return 'x'.repeat(11)"], limits, "output limit of 10 bytes").await;
    let output = run("for (let n = 0; n < 9; n++) console.log('消息'); return 'x'.repeat(10)", limits).await.unwrap();
    assert_eq!(output.logs, "消息\n消… (logs cut at the output limit of 10 bytes)");
}
