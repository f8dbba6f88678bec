export function formatOutputs(outputs: Record<string, unknown>): string {
  return Object.entries(outputs)
    .map(([name, value]) => `${name} = ${JSON.stringify(value, undefined, 2)}`)
    .join("\n");
}
