//! What a state store in a bucket adds. MinIO stands behind the clouds' round trip.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Result, copy},
    net::{TcpListener, TcpStream},
    time::{Instant, sleep_until},
};

use crate::{
    clouds::{APPLY, DELETE, NO_CHANGE, workload},
    critical_path::ROUND_TRIP,
    harness::{Server, World, free_port, minio_variables},
    measure::{figure, once, once_with},
};

/// Delays the start of each request, but not the rest of its body.
async fn relay(mut client: TcpStream, port: u16) -> Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
    let ((mut asked, mut to_client), (mut answered, mut to_server)) =
        (client.split(), server.split());
    let ask = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = asked.read(&mut buffer).await? {
            if ["GET /", "PUT /", "POST /", "HEAD /", "DELETE /"]
                .iter()
                .any(|it| buffer.starts_with(it.as_bytes()))
            {
                sleep_until(Instant::now() + Duration::from_secs_f64(ROUND_TRIP)).await;
            }
            to_server.write_all(&buffer[..length]).await?;
        }
        to_server.shutdown().await
    };
    // Either side may close, as MinIO does after it refuses a write.
    tokio::select! {
        ended = ask => ended,
        ended = copy(&mut answered, &mut to_client) => ended.map(drop),
    }
}

/// Returns a port that leads to `port`.
fn far_from(port: u16) -> u16 {
    World::block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = listener.local_addr().unwrap().port();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port));
            }
        });
        near
    })
}

pub fn bucket() {
    for size in ["small", "1000"] {
        let (local, remote, port) = (World::new(), World::new(), free_port());
        let _minio = Server::minio(&remote, port);
        let variables = minio_variables(far_from(port));
        for world in [&local, &remote] {
            world.write("cluster.yaml", workload(&format!("gce-{size}")));
        }
        for (job, command) in
            [("create", APPLY), ("nothing to change", NO_CHANGE), ("delete", DELETE)]
        {
            let far = once_with(&remote, &format!("{command} --state s3://bucket"), &variables);
            let added = far.seconds - once(&local, command).seconds;
            figure(&format!("A bucket for a store adds to {job}, {size}"), added, " s");
        }
    }
}
