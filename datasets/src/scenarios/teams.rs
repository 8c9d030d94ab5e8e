//! A tainted pool for each team, which only that team's services use.

use std::io;

use fastrand::Rng;
use serde_json::json;

use super::family::Family;
use super::list::ListWriter;
use super::objects;
use super::service::Services;

const PODS_OF_A_TEAM: usize = 20;
const MOST_REPLICAS: usize = 7;

pub fn write_teams(pods: usize, rng: &mut Rng, list: &mut ListWriter) -> io::Result<()> {
    for (number, first) in (0..pods).step_by(PODS_OF_A_TEAM).enumerate() {
        let (team, mut pool) = (format!("team-{number}"), objects::general_pool(&["amd64"], None));
        pool["metadata"]["name"] = json!(team);
        pool["spec"]["template"]["metadata"] = json!({"labels": {"team": team}});
        pool["spec"]["template"]["spec"]["taints"] = json!([{"key": "team", "value": team, "effect": "NoSchedule"}]);
        list.push(&pool)?;
        let services = Services::new(Family::Plain, PODS_OF_A_TEAM.min(pods - first), rng);
        for mut service in services.with_max_replicas(MOST_REPLICAS) {
            service.spec["nodeSelector"] = json!({"team": team});
            service.spec["tolerations"] = json!([{"key": "team", "value": team}]);
            list.push(&objects::deployment(&team, &service.name, service.replicas, service.spec))?;
        }
    }
    Ok(())
}
