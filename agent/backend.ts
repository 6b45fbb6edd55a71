import { type BackendClient, BackendError } from '../shared/adapters/http/backend-client';
import { PROTOCOL } from '../shared/engine/protocol/parts';
import { replySchema } from '../shared/engine/protocol/questions';
import type { Send } from './tasks';
import type { Tokens } from './tokens';

const hasAnswered = (error: unknown, status: number): boolean =>
  error instanceof BackendError && error.status === status;

export function senderOf(call: BackendClient, tokens: Tokens): Send {
  return async (message, signal) => {
    const attempt = async (): Promise<unknown> =>
      call({ path: '/v1/agent', token: await tokens.current(), body: { version: PROTOCOL, ...message }, signal });
    const answer = await attempt().catch(async (error) => {
      if (hasAnswered(error, 404))
        throw new Error('it does not know agents. Upgrade the back end, or check FLEETMEND_URL.');
      if (hasAnswered(error, 401) && message.type === 'poll' && (await tokens.renew())) return attempt();
      throw error;
    });
    const reply = replySchema.safeParse(answer).data;
    if (reply?.version === PROTOCOL) return reply;
    throw new Error(`it does not answer in protocol ${PROTOCOL}. Upgrade the agent's chart, or check FLEETMEND_URL.`);
  };
}
