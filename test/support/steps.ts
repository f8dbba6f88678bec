/** A step that runs a shell script. */
export const step = (name: string, script: string, more = {}) => ({
  name,
  run: ["sh", "-c", script],
  ...more,
});

/** A script that waits at a gate. */
export const waitAt = (gate: { url: string }) =>
  `exec node -e "require('node:http').get('${gate.url}', (response) => response.resume())"`;

/** The text of a card's thread, with its files. */
export function threadOf(team, card): string {
  return JSON.stringify([team.slack.thread(card), team.slack.files(card)]);
}
