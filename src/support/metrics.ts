import { Counter, Gauge, Histogram, Registry } from "prom-client";

export const registry = new Registry();

export const statusSeconds = new Histogram({
  name: "tfchat_status_seconds",
  help: "Time that a root spent in a status: waits (queued, awaiting approval, waiting for lock) and durations (planning, applying)",
  labelNames: ["status", "kind"],
  buckets: [0.1, 1, 5, 15, 60, 300, 900, 3600, 14_400, 86_400],
  registers: [registry],
});

export const outcomes = new Counter({
  name: "tfchat_outcomes_total",
  help: "Roots that reached a final status",
  labelNames: ["outcome", "kind"],
  registers: [registry],
});

export const slackFailures = new Counter({
  name: "tfchat_slack_failures_total",
  help: "Tries to deliver a run's message that failed, by the kind of Slack's error",
  labelNames: ["kind"],
  registers: [registry],
});

export const queueDepth = new Gauge({
  name: "tfchat_queue_depth",
  help: "Jobs that wait in a queue",
  labelNames: ["queue"],
  registers: [registry],
});

export const driftedRoots = new Gauge({
  name: "tfchat_drifted_roots",
  help: "Roots with known drift, or whose last drift check failed. A root that was never checked is not counted",
  labelNames: ["repo"],
  registers: [registry],
});
