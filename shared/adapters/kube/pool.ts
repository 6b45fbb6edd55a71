import { Agent, type RequestOptions } from 'node:https';

/** The direct TLS connections to one API server. Between its requests, only the client's certificate may change. */
export class Pool extends Agent {
  /** Node's own name holds the whole CA bundle, and is built and hashed three times for each request. */
  override getName({ cert }: RequestOptions = {}): string {
    return String(cert ?? 'token');
  }
}
