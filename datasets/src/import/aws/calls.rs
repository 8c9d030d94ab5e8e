//! The calls of the AWS CLI whose output makes a region's catalog.

use jiff::Timestamp;
use serde_json::Value;

use crate::import::source::Source;

/// One of the three regions that serve the Price List API, which has the prices of all.
const PRICING_REGION: &str = "us-east-1";

pub struct AwsCall {
    /// What follows `aws`.
    pub args: Vec<String>,
    /// The field of the answer that cannot be empty.
    needed: Option<&'static str>,
}

impl AwsCall {
    /// The quickest comes first, so that missing credentials show at once.
    pub fn for_catalog(region: &str, now: Timestamp) -> [Self; 5] {
        let call = |words: &str, region: &str, needed| {
            let args = words.split(' ').chain(["--region", region, "--output", "json"]).map(String::from).collect();
            Self { args, needed }
        };
        let filters =
            [("regionCode", region), ("operation", "RunInstances"), ("tenancy", "Shared"), ("capacitystatus", "Used")];
        let filters = filters.map(|(field, value)| format!("Type=TERM_MATCH,Field={field},Value={value}")).join(" ");
        // A history also holds the price that was in force at its start, so one that starts now has every current price.
        let spot = format!("--product-descriptions Linux/UNIX --start-time {now:.0}");
        [
            call("ec2 describe-availability-zones", region, Some("AvailabilityZones")),
            call("ec2 describe-instance-types", region, Some("InstanceTypes")),
            call(
                "ec2 describe-instance-type-offerings --location-type availability-zone",
                region,
                Some("InstanceTypeOfferings"),
            ),
            call(&format!("ec2 describe-spot-price-history {spot}"), region, None),
            call(
                &format!("pricing get-products --service-code AmazonEC2 --filters {filters}"),
                PRICING_REGION,
                Some("PriceList"),
            ),
        ]
    }

    /// Whether this is a whole answer. An import would assume what is missing, which must not replace a good catalog.
    pub fn is_answered_by(&self, output: &Source) -> bool {
        serde_json::from_str::<Value>(&output.text).is_ok_and(|answer| {
            answer["NextToken"].as_str().is_none_or(str::is_empty)
                && self.needed.is_none_or(|list| answer[list].as_array().is_some_and(|items| !items.is_empty()))
        })
    }
}
