//! A server on loopback that stands in for every cloud, and says whatever a test tells it to.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
};

use crate::harness::World;

pub struct Impostor {
    pub url: String,
    heard: Arc<Mutex<Vec<String>>>,
}

/// Gets the request's line and headers, and how many requests came before it.
type Answer = dyn Fn(&str, usize, &mut TcpStream) -> io::Result<()> + Send + Sync;

impl Impostor {
    pub fn new(
        answer: impl Fn(&str, usize, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (answer, heard): (Arc<Answer>, _) =
            (Arc::new(answer), Arc::new(Mutex::new(Vec::new())));
        let log = Arc::clone(&heard);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, log) = (Arc::clone(&answer), Arc::clone(&log));
                thread::spawn(move || serve(stream, &*answer, &log));
            }
        });
        Self { url, heard }
    }

    /// The line and headers of each request.
    pub fn heard(&self) -> Vec<String> {
        self.heard.lock().unwrap().clone()
    }

    /// Points the world's cloud endpoints here.
    pub fn replace_clouds(&self, world: &World, command: &mut Command) {
        for (name, value) in world.sandbox.variables() {
            command.env(name, value.replace(world.sandbox.url(), &self.url));
        }
    }
}

fn serve(mut stream: TcpStream, answer: &Answer, log: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let count = {
        let mut log = log.lock().unwrap();
        log.push(head.clone());
        log.len() - 1
    };
    answer(&head, count, &mut stream)?;
    // Closing with a body unread would reset the connection.
    stream.shutdown(std::net::Shutdown::Write)?;
    io::copy(&mut reader, &mut io::sink()).map(drop)
}

/// Starts a reply whose body ends with the connection. `status` may be followed by headers.
pub fn reply(stream: &mut TcpStream, status: &str, body: impl ToString) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-type: application/json");
    stream.write_all(format!("{head}\r\n\r\n{}", body.to_string()).as_bytes())
}
