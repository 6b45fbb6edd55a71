// Import this on first use, and not the package: a bundle gives a CommonJS package's names only to a static import.
export { HttpsProxyAgent } from 'https-proxy-agent';
