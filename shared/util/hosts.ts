/** Takes a URL's hostname, in which an IPv6 address has its brackets. */
export const isLoopback = (hostname: string): boolean => /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(hostname);
