import { stepsOf } from "../address.ts";
import { managedResources } from "../changes.ts";
import type { Configuration } from "../configuration.ts";
import { append, groupBy } from "../groups.ts";
import { namePaths } from "../names.ts";
import type { PlanJson, ResourceChange, StateModule } from "../plan-json.ts";
import { child, valueAt } from "../values.ts";
import { type Side, textsAt, valuesOf } from "./attributes.ts";
import { type CodeValues, UnknownPolicies } from "./policies/unknown-policies.ts";
import { ANY_TYPE, type Target } from "./rule.ts";
import { isUnknown } from "./unknown.ts";

/** What other resources know a resource by. */
const HANDLES = ["id", "arn", "url", "name", "bucket", "self_link"];
const PLACES = ["region", "location", "project", "resource_group_name"];

function only({ change }: ResourceChange, action: string): boolean {
  return change.actions.join() === action;
}

/** Google's provider stores "b/logs" or a network's URL where the code has only the name. */
function shortName(type: string, handle: string): string {
  return type.startsWith("google_") ? handle.slice(handle.lastIndexOf("/") + 1) : handle;
}

export function stateResources(
  module: StateModule | null | undefined,
): NonNullable<StateModule["resources"]> {
  return [...(module?.resources ?? []), ...(module?.child_modules ?? []).flatMap(stateResources)];
}

/** The resources of a plan, and how they belong together. */
export class Estate {
  readonly resources: ResourceChange[];
  readonly unknownPolicies: UnknownPolicies;
  readonly #plan: PlanJson;
  readonly #configuration: Configuration;
  readonly #byType: Map<string, ResourceChange[]>;
  readonly #byAddress: Map<string, ResourceChange>;
  readonly #byHandle = new Map<string, Map<string, ResourceChange[]>>();
  readonly #places = new Map<ResourceChange, unknown[]>();
  #departing: Map<string, ResourceChange[]> | undefined;
  #accounts: Set<string> | undefined;

  constructor(plan: PlanJson, configuration: Configuration, code: CodeValues | undefined) {
    this.#plan = plan;
    this.#configuration = configuration;
    // A deposed object has a successor at its address, which is the one in use.
    this.resources = managedResources(plan).filter(({ deposed }) => !deposed);
    this.#byType = groupBy(this.resources, ({ type }) => type);
    this.#byAddress = new Map(this.resources.map((resource) => [resource.address, resource]));
    this.unknownPolicies = new UnknownPolicies(plan, configuration, code);
  }

  ofType(type: string): ResourceChange[] {
    return type === ANY_TYPE ? this.resources : (this.#byType.get(type) ?? []);
  }

  /** The AWS accounts that the root works in, as far as the plan shows them. */
  get accounts(): Set<string> {
    const callers = () =>
      stateResources(this.#plan.prior_state?.values?.root_module)
        .filter(({ address }) => address?.includes("data.aws_caller_identity."))
        .flatMap(({ values }) => textsAt(values, "account_id"));
    const owners = () =>
      this.resources
        .flatMap(({ change }) => textsAt(change.before, "arn"))
        .flatMap((arn) => /^arn:(?:[^:]*:){3}(\d{12}):/.exec(arn)?.[1] ?? []);
    return (this.#accounts ??= new Set([...callers(), ...owners()]));
  }

  /** A key for each thing that the resource applies to. A thing keeps its key when it is replaced or renamed. */
  targetsOf(resource: ResourceChange, side: Side, target: Target | undefined): string[] {
    if (!target) return [this.#keyOf(resource)];
    if (!target.attribute) return [target.type];
    const handles = textsAt(valuesOf(resource, side), target.attribute);
    if (handles.length === 0 && !target.isAlternative) return [resource.address];
    return handles.flatMap((handle) => {
      const named = this.#named(resource, target, handle);
      if (named.length > 0) return named.map((owner) => this.#keyOf(owner));
      if (!isUnknown(handle)) return `${target.type} ${shortName(target.type, handle)}`;
      return resource.change.before ? this.targetsOf(resource, "before", target) : resource.address;
    });
  }

  /** The resources of this plan that a resource names. */
  namedBy(resource: ResourceChange, side: Side, target: Target): ResourceChange[] {
    const handles = target.attribute ? textsAt(valuesOf(resource, side), target.attribute) : [];
    return handles.flatMap((handle) => this.#named(resource, target, handle));
  }

  /** Whether what the resource applied to is destroyed, with nothing in its place. */
  losesTarget(resource: ResourceChange, target: Target | undefined): boolean {
    const owners = target ? this.namedBy(resource, "before", target) : [resource];
    const isSucceeded = (owner: ResourceChange) =>
      this.#withHandle(owner.type, this.#nameOf(owner, "before") ?? "").some((other) =>
        only(other, "create"),
      );
    return owners.length > 0 && owners.every((owner) => only(owner, "delete") && !isSucceeded(owner));
  }

  /** Names repeat in other accounts, regions and projects. */
  areApart(one: ResourceChange, other: ResourceChange): boolean {
    const theirs = this.#placeOf(other);
    return this.#placeOf(one).some((mine, index) => mine && theirs[index] && mine !== theirs[index]);
  }

  #placeOf(resource: ResourceChange): unknown[] {
    let place = this.#places.get(resource);
    if (!place) {
      const { address, change } = resource;
      place = [
        ...PLACES.map((name) => child(change.after ?? change.before, name)),
        // Before Terraform 1.2, each module has its own key for the same provider.
        this.#configuration.resource(stepsOf(address))?.provider_config_key?.split(":").at(-1),
      ];
      this.#places.set(resource, place);
    }
    return place;
  }

  #named(resource: ResourceChange, { type, attribute = "" }: Target, handle: string): ResourceChange[] {
    if (!isUnknown(handle)) {
      const named =
        [handle, shortName(type, handle)]
          .map((text) => this.#withHandle(type, text))
          .find(({ length }) => length > 0) ?? [];
      return named.length > 1 ? named.filter((owner) => !this.areApart(owner, resource)) : named;
    }
    const steps = stepsOf(resource.address);
    return this.#configuration
      .references(steps, this.#configuration.resource(steps)?.expressions?.[attribute])
      .flatMap(({ address }) => this.#byAddress.get(address) ?? [])
      .filter((owner) => [owner.type, ANY_TYPE].includes(type) && owner.change.actions.includes("create"));
  }

  #withHandle(type: string, handle: string): ResourceChange[] {
    let index = this.#byHandle.get(type);
    if (!index) {
      this.#byHandle.set(type, (index = new Map()));
      for (const resource of this.ofType(type)) {
        const handles = textsAt([resource.change.before, resource.change.after], ...HANDLES);
        for (const known of new Set(handles)) append(index, known, resource);
      }
    }
    return index.get(handle) ?? [];
  }

  #nameOf({ type, change }: ResourceChange, side: Side): string | undefined {
    const [path] = namePaths(type, change[side]);
    return path && String(valueAt(change[side], path));
  }

  /** A block that is renamed without a `moved` block makes again what the old one had. */
  #keyOf(resource: ResourceChange): string {
    const name = only(resource, "create") ? this.#nameOf(resource, "after") : undefined;
    if (name === undefined) return resource.address;
    this.#departing ??= groupBy(
      this.resources.filter((other) => only(other, "delete")),
      (other) => `${other.type} ${this.#nameOf(other, "before")}`,
    );
    const former = this.#departing.get(`${resource.type} ${name}`);
    return (former?.find((other) => !this.areApart(other, resource)) ?? resource).address;
  }
}
