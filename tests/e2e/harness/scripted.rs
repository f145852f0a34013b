//! A server on loopback that says what it is told to.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener},
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

use serde_json::{Value, json};
use tokio::net::TcpSocket;

/// Gives the replies in order, with `@` in a body standing for its own address. Reports each
/// request as `METHOD target`, with ` +token` if it had one.
pub fn serve(replies: Vec<Value>) -> (String, Receiver<String>) {
    let mut listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let address = url.clone();
    let (report, requests) = channel();
    std::thread::spawn(move || {
        let mut unanswered = Vec::new();
        for reply in replies {
            if let Some(seconds) = reply["outage"].as_u64() {
                let place = listener.local_addr().unwrap();
                drop(listener);
                let _kept = refuse_connections(place);
                std::thread::sleep(Duration::from_secs(seconds));
                listener = TcpListener::bind(place).unwrap();
                continue;
            }
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<String> =
                (&mut stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
            let length = header("content-length: ").map_or(0, |length| length.parse().unwrap());
            stream.read_exact(&mut vec![0; length]).unwrap();
            let token = header("authorization: ").map_or("", |_| " +token");
            report.send(head[0].replace(" HTTP/1.1", token)).ok();
            if reply == silence() {
                unanswered.push(stream);
                continue;
            }

            let body = match &reply["response_body"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                body => body.to_string().replace("\"@", &format!("\"{url}")),
            };
            let mut answer = format!("HTTP/1.1 {} \r\nconnection: close\r\n", reply["status"]);
            for name in ["location", "azure-asyncoperation"] {
                answer.extend(
                    reply["response_headers"][name].as_str().map(|it| format!("{name}: {it}\r\n")),
                );
            }
            write!(stream.get_mut(), "{answer}content-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    (address, requests)
}

/// Keeps other tests off the port, but does not listen on it.
pub fn refuse_connections(place: SocketAddr) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(place).unwrap();
    socket
}

/// In place of a reply: no connection is taken for a while.
pub fn outage(seconds: u64) -> Value {
    json!({"outage": seconds})
}

/// In place of a reply: the request is read, and its connection left open.
pub fn silence() -> Value {
    json!("silence")
}

pub fn reply(status: u16, body: Value) -> Value {
    json!({"status": status, "response_body": body})
}
