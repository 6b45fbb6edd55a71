// The same handler. API Gateway sends it only its own routes, and its role allows nothing else.
export { handler } from './api';
