import { listed } from "../findings.ts";
import { groupBy } from "../groups.ts";
import { allAt, textsAt } from "./attributes.ts";
import type { Check, Worsening } from "./rule.ts";
import type { Setting } from "./settings.ts";
import { isUnknown } from "./unknown.ts";

type Range = [from: number, to: number];

interface Opening {
  /** A network, or "*" for every address of both families. */
  source: string;
  protocol: string;
  ports: Range;
  /** Its ports are unknown until the apply, and are taken to be all. */
  uncertain?: boolean;
}

const EVERY_PORT: Range = [0, 65_535];
const ANY_SOURCE = /^(\*|any|internet)$/i;
const PROTOCOLS = new Map(
  Object.entries({ "-1": "all", "*": "all", 6: "tcp", 17: "udp", 1: "icmp", 58: "icmp", icmpv6: "icmp" }),
);

const UNKNOWN_PORT: Worsening = {
  kind: "public-access",
  message: "Opens a port that is not known until the apply to the internet.",
  uncertain: true,
};

/** UDP 443 is HTTP/3. */
const WEB: Opening[] = [
  { source: "*", protocol: "tcp", ports: [80, 80] },
  { source: "*", protocol: "tcp", ports: [443, 443] },
  { source: "*", protocol: "udp", ports: [443, 443] },
];

/** Halves and quarters of the address space count too: no organisation has more than an IPv4 /8. */
export function isAnywhere(source: string): boolean {
  const bits = /\/(\d+)$/.exec(source.trim())?.[1];
  return bits === undefined ? ANY_SOURCE.test(source) : Number(bits) <= (source.includes(":") ? 3 : 7);
}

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
        const anywhere = isOpen ? ["0.0.0.0/0"] : textsAt(values, ...sources).filter(isAnywhere);
        return anywhere.flatMap((source) =>
          allAt(values, services)
            .flatMap((service) => servicesIn(service, shape))
            .map((service) => ({
              ...service,
              source: ANY_SOURCE.test(source) ? "*" : source,
              destinations: textsAt(values, ...destinations).filter((name) => name !== "*"),
            })),
        );
      }),
    worse({ before, after }) {
      const opened = after.filter((opening) => {
        const reach = opening.destinations.length > 0 ? opening.destinations : [""];
        return reach.some((name) => {
          const earlier = before.filter(
            (was) => was.destinations.length === 0 || was.destinations.includes(name),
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
    return { protocol, ports: from ? [Number(from), Number(to)] : EVERY_PORT, uncertain: isUnknown(text) };
  });
}

function isCovered({ source, protocol, ports }: Opening, earlier: Opening[]): boolean {
  // Azure's "any protocol" on a web port is how many write a web rule.
  if (protocol === "all" && ports[0] === ports[1] && WEB.some((web) => web.ports[0] === ports[0]))
    return true;
  const whole = source.includes(":") ? "::/0" : "0.0.0.0/0";
  const ranges = earlier
    .filter((was) => ["*", source, whole].includes(was.source) && ["all", protocol].includes(was.protocol))
    .map((was) => was.ports)
    .toSorted(([a], [b]) => a - b);
  let next = ports[0];
  for (const [from, to] of ranges) if (from <= next) next = Math.max(next, to + 1);
  return next > ports[1];
}

function describe(opened: Opening[]): Worsening {
  const named = ({ protocol, ports: [from, to] }: Opening) => {
    if (!["all", "tcp", "udp"].includes(protocol)) return `protocol ${protocol}`;
    const port = protocol === "udp" ? "UDP port" : "port";
    if (from <= 1 && to === EVERY_PORT[1]) return `every ${port}`;
    return from === to ? `${port} ${from}` : `${port}s ${from}-${to}`;
  };
  const overIpv6 = opened.every(({ source }) => source.includes(":")) ? " over IPv6" : "";
  return {
    kind: "public-access",
    message: `Opens ${listed([...groupBy(opened, named).keys()])} to the internet${overIpv6}.`,
    discreet: "Opens a port to the internet.",
  };
}
