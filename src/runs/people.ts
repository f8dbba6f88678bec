/** Members by user-group ID. A group that could not be read is absent, and so has no members. */
export type Groups = Record<string, string[]>;

export function isGroup(id: string): boolean {
  return id.startsWith("S");
}

export function isAmong(user: string, people: readonly string[], groups: Groups): boolean {
  return people.some((id) => id === user || groups[id]?.includes(user) === true);
}
