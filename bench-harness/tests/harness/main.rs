//! The harness as a command, and the data that it runs on.

mod peers;
mod runs;
mod traces;

use podpack_testbed::Run;

fn harness(args: &[&str]) -> Run {
    podpack_testbed::run(env!("CARGO_BIN_EXE_podpack-bench"), args, "")
}

/// First-fit decreasing needs three of these nodes, and the optimum is two: 4+3+3 twice.
const SIX_PODS: &str = "
apiVersion: podpack.dev/v1
kind: InstanceCatalog
metadata: {name: one}
spec:
  instanceTypes:
  - {name: ten, capacity: {cpu: '10', pods: '10'}, offerings: [{zone: a, capacityType: on-demand, price: 1}]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: general}
spec: {template: {spec: {requirements: [], nodeClassRef: {group: example.com, kind: NodeClass, name: default}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: four}
spec:
  replicas: 2
  selector: {matchLabels: {app: four}}
  template: {metadata: {labels: {app: four}}, spec: {containers: [{name: main, resources: {requests: {cpu: '4'}}}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: three}
spec:
  replicas: 4
  selector: {matchLabels: {app: three}}
  template: {metadata: {labels: {app: three}}, spec: {containers: [{name: main, resources: {requests: {cpu: '3'}}}]}}
";

/// A folder for one test, with [`SIX_PODS`] in `input.yaml`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("input.yaml", SIX_PODS);
        folder
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }

    fn write(&self, name: &str, text: &str) -> String {
        std::fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }
}
