//! cloudup against a real API server and etcd.

use serde_json::json;

use crate::harness::Kubernetes;

#[test]
#[ignore = "needs tests/tools/install"]
fn our_keys_run_an_api_server() {
    let kubernetes = Kubernetes::unrelated();
    kubernetes.add_node("a", "linode://1", &json!({}));
    kubernetes.add_control_plane_pods("a");
    kubernetes.kubectl("get nodes").ok().says(" Ready");
}
