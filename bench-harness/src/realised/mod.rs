//! What a plan costs once the real kube-scheduler has bound every pod.

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    anyhow::bail!("realised cost is not measured yet")
}
