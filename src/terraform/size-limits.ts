import { Refusal } from "../support/errors.ts";

export const MEGABYTE = 1024 * 1024;

export interface OutputLimit {
  megabytes: number;
  key: "output_megabytes" | "plan_megabytes";
}

export function pastLimit({ megabytes, key }: OutputLimit): Refusal {
  const what = key === "plan_megabytes" ? "The plan" : "The output";
  return new Refusal(`${what} is larger than ${megabytes} MB. Split the root, or raise limits.${key}.`);
}
