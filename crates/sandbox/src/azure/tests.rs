//! The traps that the emulator must set, for the clients' tests to mean anything.

use serde_json::{Value, json};

use super::Azure;
use crate::{Clock, Emulator, Reply, Request};

const GROUP: &str = "/subscriptions/s/resourceGroups/g";
const NETWORK: &str =
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/net";

struct Cloud(Azure, Clock);

impl Cloud {
    fn with_network() -> Self {
        let mut cloud = Self(Azure::default(), Clock { now: 0.0, scale: 1.0 });
        cloud.done("PUT", GROUP, json!({"location": "East US"}));
        cloud.done("PUT", NETWORK, network(json!([subnet("a", "10.0.0.0/24")])));
        cloud
    }

    fn request(method: &str, path: &str, body: Value) -> Request {
        let query = if path.contains('?') { "" } else { "?api-version=1" };
        Request::new(method, &format!("{path}{query}"), body)
            .with_header("authorization", "Bearer t")
    }

    fn send(&mut self, method: &str, path: &str, body: Value) -> Reply {
        self.0.answer(&Self::request(method, path, body), self.1)
    }

    fn done(&mut self, method: &str, path: &str, body: Value) -> Value {
        let reply = self.send(method, path, body);
        assert!(reply.status < 300, "{}", reply.body);
        self.1.now += 1000.0;
        reply.body
    }
}

fn subnet(name: &str, range: &str) -> Value {
    json!({"name": name, "properties": {"addressPrefix": range}})
}

fn network(subnets: Value) -> Value {
    let space = json!({"addressPrefixes": ["10.0.0.0/16"]});
    json!({"location": "eastus", "properties": {"addressSpace": space, "subnets": subnets}})
}

fn code(reply: &Reply) -> &str {
    reply.body["error"]["code"].as_str().unwrap_or_default()
}

#[test]
fn a_put_deletes_the_children_that_it_leaves_out() {
    let mut cloud = Cloud::with_network();
    cloud.done("PUT", NETWORK, network(json!([subnet("b", "10.0.1.0/24")])));
    assert_eq!(code(&cloud.send("GET", &format!("{NETWORK}/subnets/a"), Value::Null)), "NotFound");
}

#[test]
fn a_network_takes_one_write_at_a_time() {
    let mut cloud = Cloud::with_network();
    let first = cloud.send("PUT", &format!("{NETWORK}/subnets/b"), subnet("b", "10.0.1.0/24"));
    let second = cloud.send("PUT", &format!("{NETWORK}/subnets/c"), subnet("c", "10.0.2.0/24"));
    assert_eq!((first.status, code(&second)), (201, "AnotherOperationInProgress"));
}

#[test]
fn an_old_etag_is_refused() {
    let mut cloud = Cloud::with_network();
    let etag = cloud.done("GET", NETWORK, Value::Null)["etag"].clone();
    cloud.done("PUT", &format!("{NETWORK}/subnets/b"), subnet("b", "10.0.1.0/24"));
    let late = Cloud::request("PUT", NETWORK, network(json!([])));
    let reply = cloud.0.answer(&late.with_header("if-match", etag.as_str().unwrap()), cloud.1);
    assert_eq!(reply.status, 412);
}

#[test]
fn a_subnet_in_use_stays_but_deleting_its_group_takes_everything() {
    let mut cloud = Cloud::with_network();
    let subnet = format!("{NETWORK}/subnets/a");
    let endpoint = json!({"name": "ip", "properties": {"subnet": {"id": subnet.to_uppercase()}}});
    let interface = json!({"location": "eastus", "properties": {"ipConfigurations": [endpoint]}});
    cloud.done(
        "PUT",
        &format!("{GROUP}/providers/Microsoft.Network/networkInterfaces/n"),
        interface,
    );
    assert_eq!(code(&cloud.send("DELETE", &subnet, Value::Null)), "InUseSubnetCannotBeDeleted");
    cloud.done("DELETE", GROUP, Value::Null);
    assert_eq!(cloud.0.dump(cloud.1), json!({}));
}

#[test]
fn a_new_identity_is_unknown_for_a_while() {
    let mut cloud = Cloud::with_network();
    let path = format!("{GROUP}/providers/Microsoft.ManagedIdentity/userAssignedIdentities/abc");
    let identity = cloud.send("PUT", &path, json!({"location": "eastus"})).body;
    let guid = "b24988ac-6180-42a0-ab88-20f7382dd24c";
    let grant =
        json!({"principalId": identity["properties"]["principalId"], "roleDefinitionId": guid});
    let path = format!("{GROUP}/providers/Microsoft.Authorization/roleAssignments/{guid}");
    assert_eq!(code(&cloud.send("PUT", &path, json!({"properties": grant}))), "PrincipalNotFound");
    cloud.1.now += 30.0;
    cloud.done("PUT", &path, json!({"properties": grant}));
}

#[test]
fn no_body_of_the_wrong_shape_makes_the_emulator_panic() {
    let kinds = [
        "Network/virtualNetworks",
        "Network/networkSecurityGroups",
        "Network/loadBalancers",
        "Compute/disks",
        "Compute/virtualMachines",
        "Compute/virtualMachineScaleSets",
    ];
    for kind in kinds {
        for odd in
            [json!(1), json!("a"), json!([1]), json!({"virtualMachineProfile": 1, "subnets": [1]})]
        {
            let sku = json!({"name": "Standard_B2s"});
            let body =
                json!({"location": "eastus", "properties": odd, "sku": sku, "identity": odd});
            let reply = Cloud::with_network().send(
                "PUT",
                &format!("{GROUP}/providers/Microsoft.{kind}/xy"),
                body,
            );
            assert!(matches!(reply.status, 201 | 400), "{kind}: {}", reply.body);
        }
    }
}
