export type Range = [from: number, to: number];

/** Azure's words for every address of both families. */
const ANY_SOURCE = /^(\*|any|internet)$/i;

/** First bytes of the addresses that the internet routes. Those of IPv6 are counted on from 256. */
const IPV4: Range = [0, 223];
const IPV6: Range = [256 + 0x20, 256 + 0x3f];
export const INTERNET = [IPV4, IPV6];

export function isIpv6([from]: Range): boolean {
  return from > IPV4[1];
}

/** The parts of the internet in a source. Halves and quarters count too: no organisation has more than an IPv4 /8. */
export function internetIn(source: string): Range[] {
  if (ANY_SOURCE.test(source)) return INTERNET;
  const [, address = "", bits] = /^([\d.:a-f]*)\/(\d+)$/i.exec(source.trim()) ?? [];
  const isV6 = address.includes(":");
  if (bits === undefined || Number(bits) > (isV6 ? 3 : 7)) return [];
  const first = isV6 ? 256 + (Number.parseInt(`0${address}`, 16) >> 8) : Number.parseInt(`0${address}`, 10);
  const size = 2 ** (8 - Number(bits));
  const start = first - (first % size);
  const routed = isV6 ? IPV6 : IPV4;
  const [from, to] = [Math.max(start, routed[0]), Math.min(start + size - 1, routed[1])];
  return from <= to ? [[from, to]] : [];
}

export function isAnywhere(source: string): boolean {
  return internetIn(source).length > 0;
}

/** Whether a name, an IPv4 address or a network is the same as `wide`, or a part of it. */
export function isWithin(narrow: string, wide: string): boolean {
  if (narrow === wide || !wide.includes("/")) return narrow === wide;
  const [inner, outer] = [narrow, wide].map(prefixOf);
  return outer !== undefined && inner?.startsWith(outer) === true;
}

/** The bits that the addresses of an IPv4 network share. */
function prefixOf(network: string): string | undefined {
  const [, address, bits = 32] = /^(\d+(?:\.\d+){3})(?:\/(\d+))?$/.exec(network) ?? [];
  const bytes = address?.split(".").map((byte) => Number(byte).toString(2).padStart(8, "0"));
  return bytes?.join("").slice(0, Number(bits));
}
