//! Replies of the real Linode, read by cloudup's readers.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use cloudup_api::limits;
use cloudup_clouds::{
    Class, Dialect, Environment, Limiters, Reply, Request,
    linode::{Client, Errors, wire},
};
use cloudup_engine::{Finder, Graph, Kind, Lifecycles, PlanOptions, Snapshot};
use cloudup_tasks::linode::*;
use serde_json::{Value, json};

use crate::harness::{World, scripted, shared};

const ID: &str = "0123456789ab";

fn recordings() -> BTreeMap<String, Vec<Value>> {
    let files =
        shared("cloud-apis/recordings/linode").into_iter().flat_map(|it| it.read_dir().unwrap());
    let read = |path: std::path::PathBuf| {
        let recording: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        (
            path.file_stem().unwrap().to_string_lossy().into_owned(),
            recording["exchanges"].as_array().unwrap().clone(),
        )
    };
    files.map(|file| read(file.unwrap().path())).collect()
}

fn path(exchange: &Value) -> &str {
    let (_, path) = exchange["url"].as_str().unwrap().split_once("/v4beta/").unwrap();
    path.split('?').next().unwrap()
}

/// The lists of an account that holds what these exchanges returned, marked as cloudup marks it.
fn lists(exchanges: &[Value]) -> BTreeMap<String, Vec<Value>> {
    let mut lists: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for exchange in exchanges.iter().filter(|exchange| exchange["status"] == 200) {
        let body = &exchange["response_body"];
        let items = body["data"].as_array().cloned().unwrap_or_else(|| vec![body.clone()]);
        for mut item in items.into_iter().filter(|item| item["id"].is_u64()) {
            let collection = path(exchange).split(&format!("/{}", item["id"])).next().unwrap();
            item["tags"] = json!([format!("cloudup-id:{ID}")]);
            if matches!(collection, "profile/sshkeys" | "placement/groups") {
                item["label"] = format!("{}-{ID}", item["label"].as_str().unwrap()).into();
            }
            let list = lists.entry(collection.to_owned()).or_default();
            list.retain(|old| old["id"] != item["id"] && old["label"] != item["label"]);
            list.push(item);
        }
    }
    lists
}

fn find_in(exchanges: &[Value]) -> Snapshot {
    let (lists, listener) = (lists(exchanges), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let environment = Environment::from_iter([
        ("LINODE_URL", format!("http://{address}")),
        ("LINODE_TOKEN", "t".into()),
    ]);
    let mark = Mark { id: ID.to_owned(), ..Mark::default() };
    let interests = Interests {
        dns_names: ["a.linodego-blue-test.com".to_owned()].into(),
        ..Interests::default()
    };
    let server = std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let Some(target) = head.first().and_then(|line| line.strip_prefix("GET /v4/")) else {
                return;
            };
            let data = lists.get(target.split('?').next().unwrap()).cloned().unwrap_or_default();
            let body = json!({"results": data.len(), "data": data, "page": 1, "pages": 1});
            write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}").unwrap();
        }
    });
    let mut finder = Finder::default();
    find(
        Account::new(Client::new(&environment, &Limiters::default()).unwrap(), mark, interests),
        &mut finder,
    );
    let snapshot = World::block_on(finder.run(&Lifecycles::default(), |_| false)).unwrap();
    std::net::TcpStream::connect(address).unwrap().write_all(b"STOP\r\n\r\n").unwrap();
    server.join().unwrap();
    snapshot
}

/// What the reader made of the resource that `asked` made, in the request's own words.
fn as_read(snapshot: &Snapshot, path: &str, asked: &Value) -> Option<Value> {
    fn spec<'a, T: Kind>(snapshot: &'a Snapshot, asked: &Value) -> &'a T {
        &snapshot.get::<T>(asked["label"].as_str().unwrap()).expect(T::KIND).spec
    }
    Some(match path.rsplit('/').next()? {
        "instances" => {
            let it = spec::<Instance>(snapshot, asked);
            json!({"region": it.region, "type": it.machine_type, "image": it.image, "interface_generation": it.interface_generation})
        }
        "vpcs" => {
            let subnets =
                snapshot.all::<Subnet>().filter(|it| it.spec.vpc.name() == asked["label"]);
            let subnets: Vec<_> =
                subnets.map(|it| json!({"label": it.live.label, "ipv4": it.spec.cidr})).collect();
            json!({"region": spec::<Vpc>(snapshot, asked).region, "subnets": subnets})
        }
        "volumes" => {
            let it = spec::<Volume>(snapshot, asked);
            json!({"region": it.region, "size": it.size_gb})
        }
        "groups" => {
            let it = spec::<PlacementGroup>(snapshot, asked);
            json!({"region": it.region, "placement_group_policy": it.policy})
        }
        "nodebalancers" => json!({"region": spec::<NodeBalancer>(snapshot, asked).region}),
        "nodes" => {
            let it = spec::<NodeBalancerBackend>(snapshot, asked);
            json!({"address": it.address, "mode": it.mode})
        }
        "sshkeys" => json!({"ssh_key": spec::<SshKey>(snapshot, asked).public_key}),
        _ => return None,
    })
}

#[test]
fn every_real_reply_is_read_and_equals_its_request() {
    let (recordings, mut compared) = (recordings(), 0);
    for (name, exchanges) in &recordings {
        for (at, exchange) in exchanges.iter().enumerate() {
            if exchange["status"] != 200 || exchange["method"] == "DELETE" {
                continue;
            }
            let (snapshot, asked) = (find_in(&exchanges[..=at]), &exchange["request_body"]);
            let is_create = exchange["method"] == "POST";
            let read = is_create.then(|| as_read(&snapshot, path(exchange), asked)).flatten();
            for (field, value) in read.iter().flat_map(|read| read.as_object().unwrap()) {
                assert!(
                    asked[field].is_null() || asked[field] == *value,
                    "{name}: {field} is {value}"
                );
                compared += 1;
            }
        }
    }
    assert!(recordings.is_empty() || compared > 100, "{compared}");
}

#[test]
fn real_firewall_rules_differ_only_where_they_should() {
    let Some(exchanges) = recordings().remove("firewall-devices") else { return };
    let mut graph = Graph::default();
    let sources = ["1234::5678/0".into(), "0.0.0.0/0".into()].into();
    let inbound = [("go-fwrule-test".to_owned(), Opening::new("tcp", Some("22"), sources))].into();
    let firewall =
        graph.add("linodego-fw-test", Firewall { enabled: true, labels: Default::default() });
    graph.add("linodego-fw-test", FirewallRules::admitting(firewall, inbound));
    let plan =
        cloudup_engine::plan(&graph, &find_in(&exchanges[1..2]), &PlanOptions::default()).unwrap();
    let paths: Vec<_> = plan.changes.iter().flat_map(|it| &it.fields).map(|it| &it.path).collect();
    // The recorded firewall accepts by default and has an outbound rule. cloudup's never do.
    assert_eq!(paths, ["inboundPolicy", "outbound.go-fwrule-test"]);
}

#[test]
fn of_the_real_errors_only_a_busy_machine_is_tried_again() {
    let request = Request::new(http::Method::GET, "http://127.0.0.1".parse().unwrap());
    for (name, exchanges) in recordings() {
        for exchange in exchanges.iter().filter(|exchange| exchange["status"] != 200) {
            let (status, body) =
                (exchange["status"].as_u64().unwrap() as u16, &exchange["response_body"]);
            let mut reply = Reply::default();
            (reply.status, reply.body) = (status, body.to_string().into());
            let error = Errors.error(&request, &reply);
            let class = match (name.as_str(), status) {
                ("instance-resize-busy", _) => Class::Busy,
                (_, 404) => Class::NotFound,
                _ => Class::Permanent,
            };
            assert_eq!(error.class, class, "{name}: {error}");
            assert!(error.message.contains(body["errors"][0]["reason"].as_str().unwrap()));
        }
    }
}

#[test]
fn the_most_machines_that_manifests_may_ask_for_can_be_listed() {
    let Some(exchanges) = recordings().remove("instance-get-list") else { return };
    let machine = lists(&exchanges)["linode/instances"][0].clone();
    let pages = limits::MACHINES as usize / 500;
    let page = json!({"pages": pages, "results": limits::MACHINES, "data": vec![machine; 500]});
    let (url, _) = scripted::serve(vec![scripted::reply(200, page.to_string().into()); pages]);
    let environment = Environment::from_iter([("LINODE_URL", &*url), ("LINODE_TOKEN", "t")]);
    let client = Client::new(&environment, &Limiters::default()).unwrap();
    let listed = World::block_on(client.list::<wire::Instance>("linode/instances", None));
    assert_eq!(listed.unwrap().len(), limits::MACHINES as usize);
}
