import { slack } from '../../../functions/slack';
import { corePorts } from '../core';
import { slackPort } from '../secrets';

/** Short enough for a call that stalls to be made again inside Slack's three seconds. */
const ATTEMPT_MS = 700;

export const handler = slack({ ...corePorts(ATTEMPT_MS), slack: slackPort() });
