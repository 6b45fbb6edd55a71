import * as z from 'zod';
import { answerPoll } from '../shared/domain/fleet/agent-tasks';
import { agentOfToken, greet, refuseAgent } from '../shared/domain/fleet/agents';
import type { AgentPorts } from '../shared/domain/ports';
import { takeReport } from '../shared/domain/reconcile/agent-reports';
import { messageSchema } from '../shared/engine/protocol/messages';
import { PROTOCOL } from '../shared/engine/protocol/parts';
import { bearerToken, bodyText, type HttpHandler, httpHandler, json, parsed, parseJson } from './http';

const versionSchema = z.object({ version: z.int() });

/** Takes an agent's polls and reports. The token alone says which cluster it speaks for. */
export const agent = (ports: AgentPorts): HttpHandler =>
  httpHandler(ports, async (request) => {
    const sender = await agentOfToken(ports, bearerToken(request));
    const body = parseJson(bodyText(request));
    const { version } = parsed(versionSchema, body, 'message');
    if (version !== PROTOCOL) {
      const older = version < PROTOCOL ? "the agent's chart" : 'the back end';
      const refusal = `The agent speaks protocol ${version}, and the back end ${PROTOCOL}. Upgrade ${older}.`;
      throw await refuseAgent(ports, sender, refusal);
    }
    const message = parsed(messageSchema, body, 'message');
    if (message.type !== 'poll')
      return json(200, { version, proceed: await takeReport(ports, sender.cluster, message) });
    await greet(ports, sender, message.agent);
    return json(200, { version, ...(await answerPoll(ports, sender, message)) });
  });
