import { App, type ReceiverEvent } from "@slack/bolt";

/** Bolt acknowledges an event before its listener runs. This one leaves a mention's to `context.acknowledge`. */
export class Bolt extends App {
  override async processEvent(event: ReceiverEvent): Promise<void> {
    if ((event.body.event as { type?: string } | undefined)?.type !== "app_mention")
      return super.processEvent(event);
    let sent: Promise<void> | undefined;
    const acknowledge = () => (sent ??= event.ack());
    await super.processEvent({ ...event, ack: () => Promise.resolve(), customProperties: { acknowledge } });
    if (!sent) await acknowledge();
  }
}
