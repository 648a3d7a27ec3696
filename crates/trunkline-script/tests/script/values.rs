use trunkline_script::Limits;

use crate::{BIG, failure, output, run};

#[tokio::test]
async fn scripts_give_values() {
    let cases = [
        ("return 'plain'", "plain"),
        ("return { a: [1, 'b'] } // a comment", r#"{"a":[1,"b"]}"#),
        ("", "null"),
        ("return 'half \\ud83d'", "half \u{fffd}"),
        ("return [new Set([1]), new Map([['k', 2]])]", r#"[[1],{"k":2}]"#),
        ("return (await tools.echo({ n: 1 })).n + 1", "2"),
        ("return await tools['as-text']()", "{}"),
        ("try { await tools.gone() } catch (e) { return [e instanceof Error, e.message] }", r#"[true,"no tool gone"]"#),
        ("return (await Promise.allSettled([tools.gone()]))[0].reason", r#"{"name":"Error","message":"no tool gone"}"#),
        ("return tools.echo(await tools.big())", BIG),
        ("return tools['as-text'](JSON.parse(await tools.big_text()))", BIG),
        ("const { id, safe } = await tools.big(); return `${id} ${typeof safe}`", "12345678901234567891 number"),
        ("return ['require', 'process', 'fetch', 'setTimeout', 'std', 'os'].filter(name => name in globalThis)", "[]"),
        ("return import('os').then(() => 'loaded', () => 'refused')", "refused"),
    ];
    for (code, expected) in cases {
        let output = output(code).await;
        assert_eq!((output.value.as_str(), output.logs.as_str()), (expected, ""), "{code}");
    }
}

#[tokio::test]
async fn mistakes_are_given_with_their_line() {
    let cases = [
        ("const a = 1;\nconst = 2;", "line 2: SyntaxError"),
        ("if (true) {\nreturn 1", "line 2: SyntaxError"),
        ("await 0;\n\nmissing()", "line 3: ReferenceError: missing is not defined\nNo tool was called."),
        ("\nawait tools.echo('text')", "line 2: TypeError: echo takes one object of arguments"),
        ("\nawait tools.malformed()", "line 2: Error: malformed answered with malformed JSON"),
        ("return [tools.echo()]", "TypeError: a promise is not data; await it first"),
        ("throw { code: 7 }", r#"{"code":7}"#),
    ];
    for (code, expected) in cases {
        let failure = failure(code, Limits::default()).await;
        assert!(failure.starts_with(expected), "{code}: {failure}");
    }
}

#[tokio::test]
async fn the_console_is_captured_even_on_failure() {
    let code = "console.log('a', 1, { b: 2n }, undefined); console.error(new Error('c'))";
    assert_eq!(output(code).await.logs, "a 1 {\"b\":2} undefined\nError: c");
    assert_eq!(run("console.log('before'); throw 1", Limits::default()).await.unwrap_err().logs(), "before");
}
