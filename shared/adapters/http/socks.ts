// Imported on first use, for the same reason as tunnel.ts.
export { SocksProxyAgent } from 'socks-proxy-agent';
