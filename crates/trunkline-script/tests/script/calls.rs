use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::{Barrier, mpsc};
use trunkline_script::{Limits, Reply, run};

use crate::{failure, output};

#[tokio::test]
async fn calls_run_in_parallel_up_to_the_limit() {
    let (barrier, running) = (Arc::new(Barrier::new(3)), Arc::new(AtomicUsize::new(0)));
    let code = "return Math.max(...await Promise.all(Array.from({ length: 9 }, () => tools.meet())))";
    let script = run(code, Limits { parallel_calls: 3, ..Limits::default() }, move |_, _| {
        let (barrier, running) = (barrier.clone(), running.clone());
        Box::pin(async move {
            let at_once = running.fetch_add(1, SeqCst) + 1;
            barrier.wait().await;
            running.fetch_sub(1, SeqCst);
            Ok(Reply::Json(at_once.to_string()))
        })
    });
    assert_eq!(tokio::spawn(script).await.unwrap().unwrap().value, "3");
}

#[tokio::test]
async fn a_failure_lists_the_calls() {
    let code = "await tools.echo({ n: 1 });\nawait Promise.all([tools.hang(),\n  tools.gone()]);";
    let expected = "line 3: Error: no tool gone\n\
                    Calls that already ran:\n\
                    1. echo({\"n\":1}): succeeded\n\
                    2. hang({}): still running, outcome unknown\n\
                    3. gone({}): failed";
    assert_eq!(failure(code, Limits::default()).await, expected);

    let long = failure("for (let n = 0; n < 50; n++) await tools.echo(); throw 1", Limits::default()).await;
    assert!(long.contains("\n30 earlier to echo: succeeded\n31. echo"), "{long}");
}

#[tokio::test]
async fn calls_that_are_not_awaited_finish_and_their_failures_show() {
    let output = output("['echo', 'gone'].forEach(async name => console.log(await tools[name]())); return 1").await;
    assert_eq!((&*output.value, &*output.logs), ("1", "{}\nFailed and never awaited: Error: no tool gone"));
}

#[tokio::test]
async fn dropping_the_future_drops_the_calls() {
    let (started, mut calls) = mpsc::unbounded_channel();
    let script = tokio::spawn(run("await tools.hang()", Limits::default(), move |_, _| {
        let started = started.clone();
        Box::pin(async move {
            started.send(()).unwrap();
            std::future::pending().await
        })
    }));
    assert_eq!(calls.recv().await, Some(()));
    script.abort();
    assert_eq!(calls.recv().await, None);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn dropping_the_future_ends_a_busy_thread() {
    use std::time::Duration;

    // Each script thread's state: `R` is running, `S` asleep.
    let states = || -> String {
        let threads = std::fs::read_dir("/proc/self/task").unwrap().flatten();
        let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("stat")).ok());
        stats.filter_map(|stat| stat.split_once("(script) ")?.1.chars().next()).collect()
    };
    let endless = crate::run("for (;;);", Limits { cpu: Duration::MAX, ..Limits::default() });
    assert!(tokio::time::timeout(Duration::from_millis(100), endless).await.is_err());
    // The other tests' scripts end by themselves, but for one that swallows interrupts and is parked.
    let all_ended = async {
        while !matches!(states().as_str(), "" | "S") {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    assert!(tokio::time::timeout(Duration::from_secs(60), all_ended).await.is_ok(), "{}", states());
}
