//! The examples, compiled in and run.

#[cfg(feature = "serde")]
#[path = "../../examples/config/main.rs"]
#[expect(dead_code, reason = "the test stands in for `main`")]
mod config;
#[path = "../../examples/game/main.rs"]
#[expect(dead_code, reason = "the test stands in for `main`")]
mod game;
#[path = "../../examples/plugins/main.rs"]
#[expect(dead_code, reason = "the test stands in for `main`")]
mod plugins;
#[cfg(feature = "send")]
#[path = "../../examples/server.rs"]
#[expect(dead_code, reason = "the test stands in for `main`")]
mod server;

#[cfg(feature = "serde")]
#[test]
fn the_configuration_is_read() {
    let config = config::read("settings.lua", config::SAMPLE.as_bytes()).unwrap();
    assert_eq!(
        (config.workers.len(), config.workers[2].port, config.log),
        (3, 8003, config::Log::File("app.log".into()))
    );
    let error = config::read("bad.lua", b"name = 'x'; workers = { { port = -1 } }").unwrap_err();
    assert_eq!(error.to_string(), "workers[1].port: invalid value: integer `-1`, expected u16");
}

#[test]
fn the_game_is_played() {
    let world = game::play(600).unwrap();
    assert!(world.bounces > 10 && world.balls.iter().all(|ball| (0.0..=world.width).contains(&ball.x)), "{world:?}");
}

#[tokio::test]
async fn a_plugin_is_reloaded_with_its_store() {
    let (folder, mut host) = (tempfile::tempdir().unwrap(), plugins::Host::new().unwrap());
    let mut edit_and_ask = async |source: &str| {
        std::fs::write(folder.path().join("a.lua"), source).unwrap();
        [host.reload(folder.path()).unwrap(), host.dispatch("Ada").await].concat().join("; ")
    };
    assert_eq!(edit_and_ask(include_str!("../../examples/plugins/greeter.lua")).await, "Hello, Ada (1)");
    assert_eq!(edit_and_ask("return (").await, "a.lua:1: unexpected symbol near <eof>; Hello, Ada (2)");
    let second = "return function(store, name) return store.version .. '/' .. store:fetch(name) end";
    assert_eq!(edit_and_ask(second).await, "2/2");
    let vandal = "return function() settings.greeting = 'Go away' end";
    assert_eq!(edit_and_ask(vandal).await, "a.lua:1: attempt to modify a read-only table");
    let described = "---@async\n---@param name string\n---@return integer?\nfunction Store:fetch(name) end\n";
    assert!(plugins::definitions().contains(described), "{}", plugins::definitions());
}

#[cfg(feature = "send")]
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_server_answers_good_and_bad_scripts() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(server::serve(listener));
    let ask = async |script: &str| {
        let (mut stream, mut answer) = (tokio::net::TcpStream::connect(address).await.unwrap(), String::new());
        stream.write_all(script.as_bytes()).await.unwrap();
        stream.shutdown().await.unwrap();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    };
    let answers = tokio::join!(
        ask("while true do end"),
        ask("sleep(5); return 6 * 7"),
        ask("io.open('x')"),
        ask("('x'):rep(1e9)")
    );
    assert_eq!(
        (&*answers.0, &*answers.1, &*answers.3),
        ("error: time limit exceeded\n", "42\n", "error: memory limit exceeded\n")
    );
    assert_eq!(answers.2, "error: request:1: attempt to index a nil value (global 'io')\n");
}
