import { NodeHttpHandler, type NodeHttpHandlerOptions } from '@smithy/node-http-handler';

/** Three attempts of three seconds each end well inside an incident's lease of 20 seconds. */
const ATTEMPTS = 3;
const ATTEMPT_MS = 3000;

/** The SDK tries again after an error of this name. */
const timeoutError = (message: string): Error => Object.assign(new Error(message), { name: 'TimeoutError' });

/** The SDK's own `requestTimeout` ends when the headers arrive. This handler's limit covers the body too. */
class TimeLimitedHandler extends NodeHttpHandler {
  constructor(
    private readonly limitMs: number,
    options: NodeHttpHandlerOptions,
  ) {
    super(options);
  }

  override async handle(request: Parameters<NodeHttpHandler['handle']>[0]): ReturnType<NodeHttpHandler['handle']> {
    const abortSignal = AbortSignal.timeout(this.limitMs);
    const { response } = await super.handle(request, { abortSignal }).catch((error) => {
      throw abortSignal.aborted ? timeoutError(`${request.hostname} did not answer in ${this.limitMs} ms.`) : error;
    });
    // The SDK would read an empty answer as "there is no such item".
    if (response.statusCode === 200 && response.headers['content-length'] === '0') {
      response.body.resume();
      throw timeoutError(`${request.hostname} gave an empty answer.`);
    }
    return { response };
  }
}

/** The retries and time limits that every SDK client is given. */
export function clientSettings(
  attemptMs = ATTEMPT_MS,
  options: NodeHttpHandlerOptions = {},
): { maxAttempts: number; requestHandler: NodeHttpHandler } {
  // On a busy machine, the lab's stand-in for AWS can take seconds to answer.
  const labMs = process.env.AWS_ENDPOINT_URL && Number(process.env.FLEETMEND_LAB_AWS_TIMEOUT_MS);
  return { maxAttempts: ATTEMPTS, requestHandler: new TimeLimitedHandler(labMs || attemptMs, options) };
}
