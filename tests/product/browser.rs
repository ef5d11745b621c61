//! Drives a headless Chromium over its DevTools pipe, in a network of its own that leads nowhere.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::Engine;
use serde_json::{Value, json};
use tempfile::TempDir;

const QUIET: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-crash-reporter --hide-scrollbars --remote-debugging-pipe";

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Since the last page was opened.
    events: Vec<Value>,
    home: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        // Chromium refuses to sandbox itself as root.
        let as_root = if nix::unistd::geteuid().is_root() { "--no-sandbox" } else { "" };
        let line = format!("exec chromium {QUIET} {as_root} --user-data-dir=\"$HOME/profile\" 3<&0 4>&1 >/dev/null");
        let mut command = Command::new("unshare");
        command.args(["--map-current-user", "--net", "sh", "-c", &line]).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, replies, session: None, calls: 0, events: Vec::new(), home };
        browser.call("Browser.setDownloadBehavior", json!({"behavior": "allow", "downloadPath": browser.download("")}));
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session = Some(
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take(),
        );
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1280, 900);
        browser
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium has ended")).unwrap()
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": parameters});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut reply = self.receive();
            if reply["id"] == self.calls {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
            // An alert would block the page, and is a complaint already.
            assert_ne!(reply["method"], "Page.javascriptDialogOpening");
            self.events.push(reply);
        }
    }

    /// Returns once the page has loaded whole, and has been drawn.
    pub fn open(&mut self, page: &Path, fragment: &str) {
        for url in ["about:blank".to_owned(), format!("file://{}{fragment}", page.display())] {
            self.events.clear();
            self.call("Page.navigate", json!({"url": url}));
            while !self.events.iter().any(|event| event["method"] == "Page.loadEventFired") {
                let event = self.receive();
                self.events.push(event);
            }
        }
        self.settle();
    }

    fn settle(&mut self) {
        self.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(done))))");
    }

    #[track_caller]
    pub fn value(&mut self, expression: &str) -> Value {
        let mut reply = self
            .call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true, "awaitPromise": true}));
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// What a reader sees in each visible element that `selector` matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let visible =
            format!("[...document.querySelectorAll({})].filter(one => one.checkVisibility())", json!(selector));
        serde_json::from_value(self.value(&format!("{visible}.map(one => (one.innerText ?? one.textContent).trim())")))
            .unwrap()
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn click(&mut self, selector: &str) {
        let mut click = self.value(&format!(
            "{{ const one = document.querySelector({}); one.scrollIntoView({{block: 'nearest'}}); \
             const box = one.getBoundingClientRect(); ({{x: box.x + box.width / 2, y: box.y + box.height / 2, button: 'left', clickCount: 1}}) }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            click["type"] = kind.into();
            self.call("Input.dispatchMouseEvent", click.clone());
        }
        self.settle();
    }

    /// Each is a character, or `Tab`, `Enter`, `Escape` or `ArrowDown`.
    pub fn press(&mut self, keys: &[&str]) {
        for key in keys {
            let (code, text) = match *key {
                "Tab" => (9, ""),
                "Enter" => (13, "\r"),
                "Escape" => (27, ""),
                "ArrowDown" => (40, ""),
                character => (0, character),
            };
            for kind in ["keyDown", "keyUp"] {
                self.call(
                    "Input.dispatchKeyEvent",
                    json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
                );
            }
            self.settle();
        }
    }

    /// Gives a field of the page a value, as a reader would.
    pub fn fill(&mut self, id: &str, value: &str) {
        let field = format!("document.getElementById({})", json!(id));
        self.value(&format!(
            "{field}.value = {}; {field}.dispatchEvent(new Event('input', {{bubbles: true}}))",
            json!(value)
        ));
    }

    pub fn download(&self, name: &str) -> PathBuf {
        self.home.path().join("downloads").join(name)
    }

    /// Errors, refusals by the page's policy, and requests for anything but the page.
    pub fn complaints(&self) -> Vec<&Value> {
        let is_complaint = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.exceptionThrown" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => event["params"]["type"] != "Document",
            _ => false,
        };
        self.events.iter().filter(is_complaint).collect()
    }

    /// Keeps a screenshot, or a print if `name` is that of a PDF, for a person to look at.
    pub fn keep(&mut self, name: &str) {
        let reply =
            self.call(if name.ends_with(".pdf") { "Page.printToPDF" } else { "Page.captureScreenshot" }, json!({}));
        let bytes = base64::engine::general_purpose::STANDARD.decode(reply["data"].as_str().unwrap()).unwrap();
        tlaps_bench::support::files::write_file(&kept(name), bytes).unwrap();
    }
}

pub fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("page").join(name)
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium ends, with its children, when its pipe closes.
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
