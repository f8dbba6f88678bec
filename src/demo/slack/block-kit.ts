import { z } from "zod";

// The part of Block Kit that tfchat uses, with Slack's limits. Slack refuses unknown properties too.

const filled = (max: number) => z.string().min(1).max(max);
const plainText = (max: number) =>
  z.strictObject({ type: z.literal("plain_text"), text: filled(max), emoji: z.boolean().optional() });
const anyText = (max: number) =>
  z.discriminatedUnion("type", [
    plainText(max),
    z.strictObject({ type: z.literal("mrkdwn"), text: filled(max), verbatim: z.boolean().optional() }),
  ]);

const confirm = z.strictObject({
  title: plainText(100),
  text: anyText(300),
  confirm: plainText(30),
  deny: plainText(30),
  style: z.enum(["primary", "danger"]).optional(),
});

const option = z.strictObject({
  text: plainText(75),
  value: filled(150),
  description: plainText(75).optional(),
});
export const optionsSchema = z.array(option).max(100);

const actionId = { action_id: filled(255).optional() };
const control = { ...actionId, confirm: confirm.optional() };
const field = { ...actionId, placeholder: plainText(150).optional(), focus_on_load: z.boolean().optional() };

const button = z.strictObject({
  type: z.literal("button"),
  ...control,
  text: plainText(75),
  value: filled(2000).optional(),
  url: filled(3000).optional(),
  style: z.enum(["primary", "danger"]).optional(),
  accessibility_label: filled(75).optional(),
});
const overflow = z.strictObject({
  type: z.literal("overflow"),
  ...control,
  options: z.array(option).min(1).max(5),
});
const staticSelect = z.strictObject({
  type: z.literal("static_select"),
  ...control,
  ...field,
  options: optionsSchema.min(1),
  initial_option: option.optional(),
});
const externalSelect = z.strictObject({
  type: z.literal("external_select"),
  ...field,
  min_query_length: z.int().min(0).optional(),
  initial_option: option.optional(),
});
const multiExternalSelect = z.strictObject({
  type: z.literal("multi_external_select"),
  ...field,
  min_query_length: z.int().min(0).optional(),
  max_selected_items: z.int().min(1).optional(),
  initial_options: optionsSchema.min(1).optional(),
});
const textInput = z.strictObject({
  type: z.literal("plain_text_input"),
  ...field,
  initial_value: z.string().optional(),
  multiline: z.boolean().optional(),
  min_length: z.int().min(0).max(3000).optional(),
  max_length: z.int().min(1).max(3000).optional(),
});
const controls = z.discriminatedUnion("type", [button, overflow, staticSelect]);
const fields = z.discriminatedUnion("type", [staticSelect, externalSelect, multiExternalSelect, textInput]);

const style = z.partialRecord(z.enum(["bold", "italic", "strike", "code"]), z.boolean()).optional();
const spans = z.array(
  z.discriminatedUnion("type", [
    z.strictObject({ type: z.literal("text"), text: z.string().min(1), style }),
    z.strictObject({ type: z.literal("link"), url: filled(3000), text: z.string().optional(), style }),
    z.strictObject({ type: z.literal("user"), user_id: filled(255), style }),
    z.strictObject({ type: z.literal("usergroup"), usergroup_id: filled(255), style }),
    z.strictObject({ type: z.literal("channel"), channel_id: filled(255), style }),
    z.strictObject({ type: z.literal("emoji"), name: filled(255) }),
  ]),
);
const border = z.literal([0, 1]).optional();
const richSection = z.strictObject({ type: z.literal("rich_text_section"), elements: spans });
const richPart = z.discriminatedUnion("type", [
  richSection,
  z.strictObject({ type: z.literal("rich_text_quote"), elements: spans, border }),
  z.strictObject({
    type: z.literal("rich_text_preformatted"),
    elements: spans,
    border,
    language: z.string().optional(),
  }),
  z.strictObject({
    type: z.literal("rich_text_list"),
    style: z.enum(["bullet", "ordered"]),
    elements: z.array(richSection),
    indent: z.int().optional(),
    border,
  }),
]);

const distinct = (ids: (string | undefined)[]) => {
  const given = ids.filter((id) => id !== undefined);
  return new Set(given).size === given.length;
};

const blockId = { block_id: filled(255).optional() };
const block = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("divider"), ...blockId }),
  z.strictObject({ type: z.literal("header"), ...blockId, text: plainText(150) }),
  z.strictObject({ type: z.literal("context"), ...blockId, elements: z.array(anyText(3000)).min(1).max(10) }),
  z.strictObject({ type: z.literal("rich_text"), ...blockId, elements: z.array(richPart).min(1) }),
  z
    .strictObject({
      type: z.literal("section"),
      ...blockId,
      text: anyText(3000).optional(),
      fields: z.array(anyText(2000)).min(1).max(10).optional(),
      accessory: controls.optional(),
      expand: z.boolean().optional(),
    })
    .refine((section) => section.text ?? section.fields, "needs text or fields"),
  z.strictObject({
    type: z.literal("actions"),
    ...blockId,
    elements: z
      .array(controls)
      .min(1)
      .max(25)
      .refine((elements) => distinct(elements.map((element) => element.action_id)), "repeats an action_id"),
  }),
  z.strictObject({
    type: z.literal("input"),
    ...blockId,
    label: plainText(2000),
    element: fields,
    hint: plainText(2000).optional(),
    optional: z.boolean().optional(),
    dispatch_action: z.boolean().optional(),
  }),
]);

const blocks = (max: number) =>
  z
    .array(block)
    .max(max)
    .refine((list) => distinct(list.map((item) => item.block_id)), "repeats a block_id");

export const messageBlocksSchema = blocks(50);

const view = {
  blocks: blocks(100),
  callback_id: z.string().max(255).optional(),
  private_metadata: z.string().max(3000).optional(),
  external_id: z.string().max(255).optional(),
};
export const homeSchema = z.strictObject({ type: z.literal("home"), ...view });
export const modalSchema = z
  .strictObject({
    type: z.literal("modal"),
    ...view,
    title: plainText(24),
    submit: plainText(24).optional(),
    close: plainText(24).optional(),
    clear_on_close: z.boolean().optional(),
    notify_on_close: z.boolean().optional(),
  })
  .refine(
    (modal) => modal.submit ?? modal.blocks.every((item) => item.type !== "input"),
    "needs submit, since it has an input block",
  );

export type Block = z.output<typeof block>;
export type InputBlock = Extract<Block, { type: "input" }>;
export type Control = z.output<typeof controls>;
export type Confirm = z.output<typeof confirm>;
export type Option = z.output<typeof option>;
export type Span = z.output<typeof spans>[number];
export type ViewContent = z.output<typeof homeSchema> | z.output<typeof modalSchema>;
