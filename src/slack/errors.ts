import { WebAPIHTTPError, WebAPIRateLimitedError, WebAPIRequestError } from "@slack/web-api";
import { slackError } from "./client.ts";

/**
 * Every error in Slack's reference for the methods that tfchat calls, by what it is about.
 * Only those under `passing` go away by themselves.
 */
const ERRORS = {
  passing: `external_channel_migrating fatal_error fetch_members_failed file_update_failed internal_error
    list_record_comment_fetch_failed org_login_required rate_limited ratelimited request_timeout
    service_unavailable streaming_state_conflict team_added_to_org unable_to_share_files update_failed`,
  /** The token, or the app's standing in the workspace. */
  app: `accesslimited account_inactive app_access_restricted deprecated_endpoint enterprise_is_restricted
    forbidden_team invalid_auth is_bot message_limit_exceeded messages_tab_disabled method_deprecated
    missing_scope not_allowed_token_type not_authed not_enabled plan_upgrade_required team_access_not_granted
    token_expired token_revoked two_factor_setup_required unknown_method`,
  channel: `access_denied channel_is_limited_access channel_not_found ekm_access_denied invalid_channel
    is_archived is_inactive method_not_supported_for_channel_type no_permission not_in_channel
    posting_to_channel_denied restricted_action restricted_action_read_only_channel
    restricted_action_thread_only_channel team_not_found user_not_in_channel`,
  thread: `cannot_reply_to_message restricted_action_non_threadable_channel restricted_action_thread_locked
    thread_not_found`,
  /** One message or form, which is gone or may not be changed. */
  message: `block_mismatch cant_broadcast_message cant_delete_message cant_update_message edit_window_closed
    hash_conflict message_not_found no_dual_broadcast_content_update not_found`,
  /** Its size, its blocks, or a link in it. */
  content: `attachment_payload_limit_exceeded invalid_attachments invalid_blocks invalid_blocks_format
    markdown_text_conflict msg_blocks_too_long msg_too_long no_text slack_connect_canvas_sharing_blocked
    slack_connect_file_link_sharing_blocked slack_connect_lists_sharing_blocked too_many_attachments
    too_many_contact_cards view_too_large`,
  metadata: `invalid_metadata_format invalid_metadata_schema metadata_must_be_sent_from_app metadata_too_large`,
  file: `alt_txt_too_large blocked_file_type channels_limit_exceeded file_deleted file_is_deleted file_not_found
    file_share_limit_reached file_type_not_allowed file_upload_size_restricted file_uploads_disabled
    file_uploads_except_images_disabled max_file_sharing_exceeded missing_file_data
    slack_connect_blocked_file_type slack_connect_clip_sharing_blocked slack_connect_file_upload_sharing_blocked
    snippet_too_large storage_limit_reached unknown_snippet_type unknown_subtype`,
  /** The call itself, or an argument that tfchat does not send. */
  request: `as_user_not_supported draft_already_deleted draft_already_sent draft_has_conflict draft_not_found
    duplicate_channel_not_found duplicate_external_id duplicate_message_not_found exchanged_trigger_id
    expired_trigger_id insecure_request invalid_arg_name invalid_arguments invalid_array_arg invalid_charset
    invalid_cursor invalid_form_data invalid_limit invalid_metadata_filter_keys invalid_post_type
    invalid_trigger_id invalid_ts_latest invalid_ts_oldest missing_args missing_argument missing_post_type
    missing_profile_id no_such_subteam not_implemented send_on_behalf_not_allowed invalid_team too_many_users
    user_not_found user_not_visible users_not_found`,
};

type ErrorKind = keyof typeof ERRORS | "undocumented";

const KINDS = new Map(
  Object.entries(ERRORS).flatMap(([kind, codes]) =>
    codes.split(/\s+/).map((code) => [code, kind as ErrorKind]),
  ),
);

/** How often a call is made before its error is taken to last. */
const TRIES: Partial<Record<ErrorKind, number>> = { passing: 8, undocumented: 4 };

export interface Failure {
  kind: ErrorKind;
  /** Slack's code, or a few words where it gave none. */
  code: string;
}

export function failureOf(error: unknown): Failure {
  const code = slackError(error);
  if (code !== undefined) return { kind: KINDS.get(code) ?? "undocumented", code };
  if (error instanceof WebAPIRateLimitedError) return { kind: "passing", code: "ratelimited" };
  if (error instanceof WebAPIHTTPError) return { kind: "passing", code: `HTTP ${error.statusCode}` };
  return { kind: "passing", code: error instanceof WebAPIRequestError ? "no answer" : "see tfchat's log" };
}

/** After any other kind, it is certain that Slack did nothing. */
export function mayPass(kind: string): boolean {
  return kind in TRIES;
}

export function isLasting(kind: string, tries: number): boolean {
  return tries >= (TRIES[kind as ErrorKind] ?? 1);
}
