import { textOf, type Words } from '../util/words';

/** A request that cannot be met, with the HTTP status and the words to tell its sender. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly words: Words,
  ) {
    super(textOf(words));
  }
}

/** A call to Slack, a sink or a forge failed. The message never holds a credential. */
export class DeliveryError extends Error {
  constructor(
    /** `limited` asks for a wait, `setup` needs a person, and `gone` means that the message or subscription has ended. */
    readonly kind: 'passing' | 'limited' | 'setup' | 'gone',
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}
