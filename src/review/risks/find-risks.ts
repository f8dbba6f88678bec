import { managedResources } from "../changes.ts";
import type { PlanJson } from "../plan-json.ts";
import { child } from "../values.ts";
import type { Risk } from "./risk.ts";

export function findRisks(plan: PlanJson): Risk[] {
  return managedResources(plan).flatMap(({ address, type, change }): Risk[] => {
    const isPublic = (values: unknown) => child(values, "publicly_accessible") === true;
    return type === "aws_db_instance" && isPublic(change.after) && !isPublic(change.before)
      ? [{ kind: "public-access", address, message: "Gives the database a public address." }]
      : [];
  });
}
