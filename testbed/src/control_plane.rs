//! etcd, kube-apiserver and their clients on free loopback ports. Node objects need no kubelet here.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{Server, finish};
use crate::{Api, Run, Scheduler, free_port, published_crds, wait_until};

pub(crate) const KARPENTER_MODULE: &str = "sigs.k8s.io/karpenter@v1.14.1";
const STARTUP_PATIENCE: Duration = Duration::from_secs(180);

/// A cluster that lasts until it is dropped. Its programs are found on `PATH`.
pub struct ControlPlane {
    pub api: Api,
    // Declared before the folder, so that they stop before it is removed.
    servers: Vec<Server>,
    scheduler: Option<Server>,
    port: u16,
    folder: TempDir,
}

impl ControlPlane {
    /// Starts etcd and kube-apiserver, with RBAC, and waits until the `default` namespace exists.
    pub fn start() -> Result<Self> {
        Self::start_in(TempDir::new()?)
    }

    /// Starts with the objects that [`Self::save`] left in the folder `saved`.
    pub(crate) fn start_from(saved: &Path) -> Result<Self> {
        let folder = TempDir::new()?;
        copy_folder(&saved.join("etcd"), folder.path())?;
        Self::start_in(folder)
    }

    /// Stops the cluster, and copies its objects into the folder `saved`.
    pub fn save(mut self, saved: &Path) -> Result<()> {
        self.stop_scheduler();
        // etcd stops last, once nothing writes to it.
        while self.servers.pop().is_some() {}
        fs::create_dir_all(saved)?;
        copy_folder(&self.folder().join("etcd"), saved)
    }

    /// Where its programs run, and keep their logs.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn start_in(folder: TempDir) -> Result<Self> {
        let (port, proxy_port) = (free_port()?, free_port()?);
        let api = Api::new(format!("http://127.0.0.1:{proxy_port}"));
        let mut plane = Self { api, servers: Vec::new(), scheduler: None, port, folder };

        let token = format!("{:016x}", RandomState::new().hash_one(port));
        fs::write(plane.folder.path().join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        plane.kubeconfig_for("admin", &token)?;
        let etcd = plane.start_etcd()?;
        plane.start_api_server(&etcd)?;

        let key = plane.folder.path().join("certs/apiserver.key");
        plane.wait_for("the API server's certificate", |_| key.exists())?;
        // Our client speaks plain HTTP, which spares the tests a TLS stack of their own.
        let proxy = ["proxy", "--kubeconfig=admin.kubeconfig", "--address=127.0.0.1", &format!("--port={proxy_port}")];
        plane.launch("kubectl", &proxy)?;
        plane.wait_for("the API server", |api| api.answers("/readyz") && api.answers("/api/v1/namespaces/default"))?;
        Ok(plane)
    }

    /// The administrator's kubeconfig file.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("admin.kubeconfig")
    }

    /// Writes a kubeconfig for a bearer token, such as one from `kubectl create token`. Its context is named `user`.
    pub fn kubeconfig_for(&self, user: &str, token: &str) -> Result<PathBuf> {
        let cluster = json!({
            "server": format!("https://127.0.0.1:{}", self.port),
            "certificate-authority": self.folder.path().join("certs/apiserver.crt"),
        });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": user, "context": {"cluster": "testbed", "user": user}}],
            "current-context": user,
        });
        let path = self.folder.path().join(format!("{user}.kubeconfig"));
        fs::write(&path, config.to_string())?;
        Ok(path)
    }

    /// Runs kubectl as the administrator and returns what it prints. Any status but 0 is an error.
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> Result<String> {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(self.kubeconfig()).arg("--cache-dir").arg(self.folder.path().join("cache"));
        let Run { status, stdout, stderr } = finish(command.args(args), stdin.as_bytes())?;
        ensure!(status == 0, "kubectl {}: {stderr}", args.join(" "));
        Ok(stdout)
    }

    /// Installs Karpenter's CRDs from its Go module, which `go` downloads if it is not in the module cache.
    pub fn install_karpenter_crds(&self) -> Result<()> {
        let crds = published_crds(KARPENTER_MODULE, "pkg/apis/crds").context("cannot download Karpenter")?;
        self.install_crds(&crds)
    }

    /// Creates CustomResourceDefinitions, and waits until their kinds are served.
    pub fn install_crds(&self, crds: &[Value]) -> Result<()> {
        self.api.create_all(crds)?;
        let is_served = |spec: &Value| {
            let [group, version] =
                [&spec["group"], &spec["versions"][0]["name"]].map(|name| name.as_str().unwrap_or_default());
            let object = json!({"apiVersion": format!("{group}/{version}"), "kind": spec["names"]["kind"]});
            self.api.collection_of(&object).is_ok_and(|path| self.api.answers(&path))
        };
        wait_until("the CRDs to be served", STARTUP_PATIENCE, || Ok(crds.iter().all(|crd| is_served(&crd["spec"]))))
    }

    /// Starts kube-scheduler in place of any earlier one. It sees every object created before this call.
    pub fn start_scheduler(&mut self, scheduler: &Scheduler) -> Result<()> {
        self.start_scheduler_from(scheduler.configuration())
    }

    /// The same from a whole `KubeSchedulerConfiguration`, whose connection and leader election are replaced.
    pub fn start_scheduler_from(&mut self, mut configuration: Value) -> Result<()> {
        self.stop_scheduler();
        configuration["clientConnection"] = json!({"kubeconfig": self.kubeconfig(), "qps": 5000, "burst": 5000});
        configuration["leaderElection"] = json!({"leaderElect": false});
        fs::write(self.folder.path().join("scheduler.json"), configuration.to_string())?;
        let args = ["--config=scheduler.json", "--secure-port=0"];
        self.scheduler = Some(Server::start("kube-scheduler", &args, self.folder.path())?);
        Ok(())
    }

    pub fn stop_scheduler(&mut self) {
        self.scheduler = None;
    }

    /// Starts kube-controller-manager with only these controllers, such as `deployment` and `replicaset`.
    pub fn start_controller_manager(&mut self, controllers: &[&str]) -> Result<()> {
        let controllers = format!("--controllers={}", controllers.join(","));
        let quick = ["--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000"];
        let args = [["--kubeconfig=admin.kubeconfig", "--secure-port=0", &controllers], quick].concat();
        self.launch("kube-controller-manager", &args)
    }

    /// Fails, with the end of its log, if one of the programs has ended.
    pub fn check(&mut self) -> Result<()> {
        self.servers.iter_mut().chain(&mut self.scheduler).try_for_each(Server::check)
    }

    /// Returns the URL for its clients.
    fn start_etcd(&mut self) -> Result<String> {
        let clients = format!("http://127.0.0.1:{}", free_port()?);
        let peers = format!("http://127.0.0.1:{}", free_port()?);
        let args = [
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            &format!("--listen-client-urls={clients}"),
            &format!("--advertise-client-urls={clients}"),
            &format!("--listen-peer-urls={peers}"),
            &format!("--initial-advertise-peer-urls={peers}"),
            &format!("--initial-cluster=default={peers}"),
        ];
        self.launch("etcd", &args)?;
        Ok(clients)
    }

    fn start_api_server(&mut self, etcd: &str) -> Result<()> {
        let args = [
            &format!("--etcd-servers={etcd}"),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--cert-dir=certs",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            // The server makes its own serving key before it reads these, so that key can sign tokens too.
            "--service-account-key-file=certs/apiserver.key",
            "--service-account-signing-key-file=certs/apiserver.key",
            "--service-account-issuer=podpack-testbed",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ];
        self.launch("kube-apiserver", &args)
    }

    pub(crate) fn launch(&mut self, program: impl AsRef<Path>, args: &[&str]) -> Result<()> {
        self.servers.push(Server::start(program, args, self.folder.path())?);
        Ok(())
    }

    fn wait_for(&mut self, what: &str, is_ready: impl Fn(&Api) -> bool) -> Result<()> {
        wait_until(what, STARTUP_PATIENCE, || self.check().map(|()| is_ready(&self.api)))
    }
}

fn copy_folder(folder: &Path, into: &Path) -> Result<()> {
    let copied = finish(Command::new("cp").arg("-R").arg(folder).arg(into), b"")?;
    ensure!(copied.status == 0, "{}", copied.stderr);
    Ok(())
}
