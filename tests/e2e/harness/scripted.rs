//! A server on loopback that says what it is told to.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc::{Receiver, channel},
};

use serde_json::{Value, json};

/// Gives the replies in order, with `@` in a body standing for its own address. Reports each
/// request as `METHOD target`, with ` +token` if it had one.
pub fn serve(replies: Vec<Value>) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let address = url.clone();
    let (report, requests) = channel();
    std::thread::spawn(move || {
        for reply in replies {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<String> =
                (&mut stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
            let length = header("content-length: ").map_or(0, |length| length.parse().unwrap());
            stream.read_exact(&mut vec![0; length]).unwrap();
            let token = header("authorization: ").map_or("", |_| " +token");
            report.send(head[0].replace(" HTTP/1.1", token)).ok();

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

pub fn reply(status: u16, body: Value) -> Value {
    json!({"status": status, "response_body": body})
}
