import { listed } from "../findings.ts";
import { groupBy } from "../groups.ts";
import { allAt, textsAt } from "./attributes.ts";
import { INTERNET, internetIn, isIpv6, isWithin, type Range } from "./networks.ts";
import type { Check, Worsening } from "./rule.ts";
import type { Setting } from "./settings.ts";
import { isUnknown } from "./unknown.ts";

interface Opening {
  /** A part of the internet. */
  source: Range;
  protocol: string;
  ports: Range;
  /** Its protocol or ports are unknown until the apply, and are taken to be all. */
  uncertain?: boolean;
}

const EVERY_PORT: Range = [0, 65_535];
const EVERY_MACHINE = ["*", "0.0.0.0/0", "VirtualNetwork"];
const PROTOCOLS = new Map(
  Object.entries({ "-1": "all", "*": "all", 6: "tcp", 17: "udp", 1: "icmp", 58: "icmp", icmpv6: "icmp" }),
);

const UNKNOWN_PORT: Worsening = {
  kind: "public-access",
  message: "Opens a port that is not known until the apply to the internet.",
  uncertain: true,
};

/** UDP 443 is HTTP/3. */
const WEB = INTERNET.flatMap((source): Opening[] => [
  { source, protocol: "tcp", ports: [80, 80] },
  { source, protocol: "tcp", ports: [443, 443] },
  { source, protocol: "udp", ports: [443, 443] },
]);

/** Where a type keeps the parts of a firewall rule. */
interface Shape {
  /** The block that holds each rule, if the resource is not one itself. */
  rules?: string;
  when?: Setting;
  sources: string[];
  /** A rule with none of these admits everyone. */
  openWithout?: string[];
  /** The block that holds each protocol with its ports. */
  services?: string;
  protocol: string;
  /** The first and the last port, or lists like "22" and "8000-8999". */
  ports: { from: string; to: string } | string[];
  /** Those that choose the machines it applies to. With none set, it applies to all. */
  destinations?: string[];
}

/** A risk when ports other than the web's are opened to the internet. ICMP is left alone. */
export function ingress(shape: Shape): Check<Opening & { destinations: string[] }> {
  const { rules, when, sources, openWithout = [], services, protocol, ports, destinations = [] } = shape;
  const within = (block: string | undefined, paths: string[]) =>
    paths.map((path) => (block ? `${block}.${path}` : path));
  return {
    subject: "ingress",
    attributes: within(rules, [
      ...(when?.attributes ?? []),
      ...sources,
      ...openWithout,
      ...destinations,
      ...within(services, [protocol, ...Object.values(ports)]),
    ]),
    read: (reading) =>
      allAt(reading.values, rules).flatMap((values) => {
        if (when && !when.holds({ ...reading, values })) return [];
        const isOpen = openWithout.length > 0 && textsAt(values, ...sources, ...openWithout).length === 0;
        const anywhere = (isOpen ? ["0.0.0.0/0"] : textsAt(values, ...sources)).flatMap(internetIn);
        const machines = textsAt(values, ...destinations).filter((name) => !EVERY_MACHINE.includes(name));
        return anywhere.flatMap((source) =>
          allAt(values, services)
            .flatMap((service) => servicesIn(service, shape))
            .map((service) => ({ ...service, source, destinations: machines })),
        );
      }),
    worse({ before, after }) {
      const opened = after.filter((opening) => {
        const reach = opening.destinations.length > 0 ? opening.destinations : [""];
        return reach.some((name) => {
          const earlier = before.filter(
            (was) => was.destinations.length === 0 || was.destinations.some((wide) => isWithin(name, wide)),
          );
          return !isCovered(opening, [...WEB, ...earlier]);
        });
      });
      const known = opened.filter(({ uncertain }) => !uncertain);
      return [
        ...(known.length > 0 ? [describe(known)] : []),
        ...(known.length < opened.length ? [UNKNOWN_PORT] : []),
      ];
    },
  };
}

function servicesIn(service: unknown, shape: Shape): Omit<Opening, "source">[] {
  const written = textsAt(service, shape.protocol)[0]?.toLowerCase() ?? "all";
  const protocol = isUnknown(written) ? "all" : (PROTOCOLS.get(written) ?? written);
  if (protocol === "icmp") return [];
  const { ports } = shape;
  // AWS ignores the ports of a rule for all protocols.
  const numbered = /^(tcp|udp)$/.test(protocol);
  const texts = Array.isArray(ports)
    ? textsAt(service, ...ports)
    : numbered
      ? [textsAt(service, ports.from, ports.to).join("-")]
      : [];
  return (texts.length > 0 ? texts : ["*"]).map((text) => {
    const [, from, to = from] = /^(\d+)(?:-(\d+))?$/.exec(text.trim()) ?? [];
    const uncertain = isUnknown(text) || isUnknown(written);
    return { protocol, ports: from ? [Number(from), Number(to)] : EVERY_PORT, uncertain };
  });
}

function isCovered({ source, protocol, ports }: Opening, earlier: Opening[]): boolean {
  // Azure's "any protocol" on a web port is how many write a web rule.
  if (protocol === "all" && ports[0] === ports[1] && WEB.some((web) => web.ports[0] === ports[0]))
    return true;
  const alike = earlier.filter((was) => ["all", protocol].includes(was.protocol));
  // What was open can only get less where an earlier source ends.
  const addresses = new Set([source[0], ...alike.map((was) => was.source[1] + 1)]);
  return [...addresses]
    .filter((address) => has(source, address))
    .every((address) =>
      spans(
        alike.flatMap((was) => (has(was.source, address) ? [was.ports] : [])),
        ports,
      ),
    );
}

function has([from, to]: Range, point: number): boolean {
  return from <= point && point <= to;
}

function spans(ranges: Range[], [first, last]: Range): boolean {
  let next = first;
  for (const [from, to] of ranges.toSorted(([a], [b]) => a - b))
    if (from <= next) next = Math.max(next, to + 1);
  return next > last;
}

function describe(opened: Opening[]): Worsening {
  const named = ({ protocol, ports: [from, to] }: Opening) => {
    if (!["all", "tcp", "udp"].includes(protocol)) return `protocol ${protocol}`;
    const port = protocol === "udp" ? "UDP port" : "port";
    if (from <= 1 && to === EVERY_PORT[1]) return `every ${port}`;
    return from === to ? `${port} ${from}` : `${port}s ${from}-${to}`;
  };
  const overIpv6 = opened.every(({ source }) => isIpv6(source)) ? " over IPv6" : "";
  return {
    kind: "public-access",
    message: `Opens ${listed([...groupBy(opened, named).keys()])} to the internet${overIpv6}.`,
    discreet: "Opens a port to the internet.",
  };
}
