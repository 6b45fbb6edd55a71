/** Someone whom the identity provider has vouched for. */
export interface Person {
  /** The provider's own id of them. */
  id: string;
  name: string;
  /** In lower case. It is set only if the provider says that the address is theirs. */
  verifiedEmail?: string;
  groups: string[];
  /** Set if they are in so many groups that the provider lists none. */
  hasTooManyGroups?: boolean;
}

/** Each call rejects with a `Problem`: 401 if the provider says no, and 502 if it cannot be asked. */
export interface IdentityProvider {
  /** The origin at which browsers reach fleetmend, if that is set. */
  publicUrl?: string;
  /**
   * Where to send a browser. Its state, nonce and PKCE verifier all come from `secret`.
   * With `asksWho`, the provider does not go on as whoever is still signed in there.
   */
  authorizationUrl(redirectUri: string, secret: string, asksWho: boolean): Promise<string>;
  /** `callback` is the URL that the browser came back to. */
  redeemCode(callback: URL, secret: string): Promise<Person>;
  /** For an ID token that a caller got from the provider by other means. */
  verify(idToken: string): Promise<Person & { expiresAt: number }>;
}
