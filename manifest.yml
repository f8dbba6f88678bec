# The Slack app, in Socket Mode. `tfchat init` prints a link that creates it.
#
# For HTTP mode, set socket_mode_enabled to false, and fill in the four lines that are commented out.
display_information:
  name: tfchat
  description: Plan, review, approve and apply Terraform
  background_color: "#4a2c85"
features:
  bot_user:
    display_name: tfchat
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true # for telling people that a channel takes no posts
    messages_tab_read_only_enabled: true
  slash_commands:
    - command: /tf
      description: Plan, approve and apply Terraform
      usage_hint: plan REPO[@BRANCH] [DIR] | status | locks | help
      should_escape: false
      # url: https://YOUR_HOST/slack/events
oauth_config:
  scopes:
    bot:
      - commands # /tf
      - chat:write # cards and their threads
      - files:write # diffs too long for a message
      - usergroups:read # who belongs to a group that may plan or approve
      - app_mentions:read # commands inside threads
      - channels:read # who is in each public channel, for App Home and tfchat doctor
      - groups:read # and in each private one
      - users:read # only for Enterprise Grid and Slack Connect: tells colleagues from strangers
      - channels:history # optional: finds a post that Slack took but answered with an error
      - groups:history # optional: the same, in private channels
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
    # request_url: https://YOUR_HOST/slack/events
    # message_menu_options_url: https://YOUR_HOST/slack/events
  event_subscriptions:
    # request_url: https://YOUR_HOST/slack/events
    bot_events:
      - app_mention
      - app_home_opened
  org_deploy_enabled: false
  token_rotation_enabled: false
