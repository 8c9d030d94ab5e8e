//! EC2 and the Price List API of one small region, on loopback. Every listing has one record on a page.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use serde_json::{Value, json};

const TYPES: [(&str, u32, &str); 2] = [("x9.large", 2, "0.107"), ("x9.xlarge", 4, "0.214")];
const ZONES: [&str; 2] = ["eu-west-1a", "eu-west-1b"];

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    DeniesLastPriceListPage,
    ListsNoOfferings,
}

pub struct MockAws {
    pub url: String,
    pub fault: Arc<Mutex<Fault>>,
    _runtime: tokio::runtime::Runtime,
}

impl MockAws {
    pub fn start() -> Self {
        let (runtime, fault) = (tokio::runtime::Runtime::new().unwrap(), Arc::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let routes = Router::new().fallback(answer).with_state(Arc::clone(&fault));
        runtime.spawn(async { axum::serve(listener, routes).await });
        Self { url, fault, _runtime: runtime }
    }
}

async fn answer(State(fault): State<Arc<Mutex<Fault>>>, body: String) -> (StatusCode, String) {
    let fault = *fault.lock().unwrap();
    match serde_json::from_str(&body) {
        Ok(request) => products(&request, fault),
        Err(_) => (StatusCode::OK, ec2(&form_urlencoded::parse(body.as_bytes()).into_owned().collect(), fault)),
    }
}

fn products(request: &Value, fault: Fault) -> (StatusCode, String) {
    assert!(request["Filters"].as_array().unwrap().iter().any(|filter| filter["Value"] == "eu-west-1"), "{request}");
    let page: usize = request["NextToken"].as_str().map_or(0, |token| token.parse().unwrap());
    let next = (page + 1 < TYPES.len()).then(|| (page + 1).to_string());
    if next.is_none() && fault == Fault::DeniesLastPriceListPage {
        return (StatusCode::BAD_REQUEST, json!({"__type": "AccessDeniedException", "Message": "denied"}).to_string());
    }
    let (name, _, price) = TYPES[page];
    let product = json!({
        "product": {"attributes": {"instanceType": name, "regionCode": "eu-west-1", "operatingSystem": "Linux"}},
        "terms": {"OnDemand": {"a": {"priceDimensions": {"b": {"pricePerUnit": {"USD": price}}}}}},
    });
    (StatusCode::OK, json!({"PriceList": [product.to_string()], "NextToken": next}).to_string())
}

fn ec2(request: &HashMap<String, String>, fault: Fault) -> String {
    let everywhere = || TYPES.into_iter().flat_map(|(name, ..)| ZONES.map(|zone| (name, zone)));
    let action = &request["Action"];
    let (list, records): (_, Vec<String>) = match &**action {
        "DescribeAvailabilityZones" => {
            let zone = |(zone, id)| format!("<zoneName>{zone}</zoneName><zoneId>euw1-az{id}</zoneId>");
            let zones: Vec<_> = ZONES.into_iter().zip(1..).map(zone).collect();
            ("availabilityZoneInfo", vec![zones.join("</item><item>")])
        }
        "DescribeInstanceTypes" => ("instanceTypeSet", TYPES.map(|(name, cpus, _)| description(name, cpus)).into()),
        "DescribeInstanceTypeOfferings" => {
            assert_eq!(request["LocationType"], "availability-zone");
            let offering = |(name, zone)| format!("<instanceType>{name}</instanceType><location>{zone}</location>");
            (
                "instanceTypeOfferingSet",
                everywhere().map(offering).filter(|_| fault != Fault::ListsNoOfferings).collect(),
            )
        }
        "DescribeSpotPriceHistory" => {
            let price = |(name, zone)| {
                format!(
                    "<instanceType>{name}</instanceType><availabilityZone>{zone}</availabilityZone>\
                     <productDescription>Linux/UNIX</productDescription><spotPrice>0.04</spotPrice>\
                     <timestamp>{}</timestamp>",
                    request["StartTime"]
                )
            };
            ("spotPriceHistorySet", everywhere().map(price).collect())
        }
        other => panic!("unexpected call {other}"),
    };
    let page: usize = request.get("NextToken").map_or(0, |token| token.parse().unwrap());
    let item = records.get(page).map_or_else(String::new, |record| format!("<item>{record}</item>"));
    let next = if page + 1 < records.len() { (page + 1).to_string() } else { String::new() };
    format!("<{action}Response><{list}>{item}</{list}><nextToken>{next}</nextToken></{action}Response>")
}

fn description(name: &str, cpus: u32) -> String {
    format!(
        "<instanceType>{name}</instanceType>\
         <processorInfo><supportedArchitectures><item>x86_64</item></supportedArchitectures></processorInfo>\
         <vCpuInfo><defaultVCpus>{cpus}</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>{}</sizeInMiB></memoryInfo>\
         <networkInfo><maximumNetworkInterfaces>3</maximumNetworkInterfaces>\
         <ipv4AddressesPerInterface>10</ipv4AddressesPerInterface></networkInfo>",
        cpus * 4096
    )
}
