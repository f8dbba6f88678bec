import protobuf from "protobufjs/minimal.js";
import type { ProviderSchema } from "./plugin-protocol.ts";

/** Field numbers, the same in protocols 5 and 6. `byType`: resources, data sources, ephemerals, lists, actions. */
const FIELDS = {
  schema: { provider: 1, diagnostics: 4, byType: [2, 3, 8, 9, 11] },
  identities: { diagnostics: 2, byType: [1] },
};

/** Throws unless both answers can be read, and hold no error or warning. */
export function checkAnswers({ schema, identities = Buffer.alloc(0) }: ProviderSchema): void {
  const has = (message: Buffer, field: number) => fieldsOf(message).some(({ number }) => number === field);
  if (has(schema, FIELDS.schema.diagnostics) || has(identities, FIELDS.identities.diagnostics))
    throw new Error("The provider answered with an error or a warning.");
  if (!has(schema, FIELDS.schema.provider)) throw new Error("The provider's answer is no schema.");
}

/** Without the types that are not named. Decoding all of AWS's would take the engine longer than the rest. */
export function onlyTypes(
  { protocol, schema, identities }: ProviderSchema,
  names: Set<string>,
): ProviderSchema {
  const cut = (message: Buffer, byType: number[]) =>
    Buffer.concat(
      fieldsOf(message)
        .filter(({ number, bytes }) => !byType.includes(number) || names.has(keyOf(bytes)))
        .map(({ bytes }) => bytes),
    );
  return {
    protocol,
    schema: cut(schema, FIELDS.schema.byType),
    identities: identities && cut(identities, FIELDS.identities.byType),
  };
}

/** Each with its tag, so that any choice of them is a message again. */
function fieldsOf(message: Uint8Array): { number: number; bytes: Uint8Array }[] {
  const reader = protobuf.Reader.create(message);
  const fields = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    reader.skipType(tag & 7);
    fields.push({ number: tag >>> 3, bytes: message.subarray(start, reader.pos) });
  }
  return fields;
}

/** An entry of a map is a message whose field 1 is the key. */
function keyOf(entry: Uint8Array): string {
  const key = fieldsOf(afterTag(entry).bytes()).find(({ number }) => number === 1);
  return key ? afterTag(key.bytes).string() : "";
}

function afterTag(field: Uint8Array): protobuf.Reader {
  return protobuf.Reader.create(field).skip();
}
