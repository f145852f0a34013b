//! An outside program that listens on loopback until it is dropped.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::Duration,
};

use super::{World, tool};

pub struct Server(Child);

impl Server {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let mut server = Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        for _ in 0..1200 {
            if TcpStream::connect(("127.0.0.1", port)).is_ok() {
                return server;
            }
            assert_eq!(server.0.try_wait().unwrap(), None, "{command:?} ended");
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("{command:?} did not start");
    }

    /// With one bucket, called `bucket`.
    pub fn minio(world: &World, port: u16) -> Self {
        std::fs::create_dir_all(world.path("minio/bucket")).unwrap();
        let mut minio = world.bare(tool("minio"));
        minio.args(["server", "--quiet", "--address", &format!("127.0.0.1:{port}"), "minio"]);
        minio.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
        minio.envs([("MINIO_ROOT_USER", "tester"), ("MINIO_ROOT_PASSWORD", "test-password")]);
        Self::start(&mut minio, port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn minio_variables(port: u16) -> [(&'static str, String); 3] {
    [
        ("S3_ENDPOINT", format!("http://127.0.0.1:{port}")),
        ("S3_ACCESS_KEY_ID", "tester".into()),
        ("S3_SECRET_ACCESS_KEY", "test-password".into()),
    ]
}
