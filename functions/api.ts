import { Problem } from '../shared/domain/errors';
import type { ApiPorts } from '../shared/domain/ports';
import { type HttpHandler, httpHandler, json } from './http';
import { consoleResponse } from './http/console';
import { openApiDocument } from './http/openapi';
import { ROUTES } from './routes/index';
import type { Route } from './routes/route';

function paramsOf({ path }: Route, steps: string[]): Record<string, string> | undefined {
  const pattern = path.split('/');
  if (pattern.length !== steps.length) return undefined;
  const params: Record<string, string> = {};
  for (const [at, step] of pattern.entries()) {
    if (step.startsWith('{') && steps[at]) params[step.slice(1, -1)] = steps[at];
    else if (step !== steps[at]) return undefined;
  }
  return params;
}

function stepsOf(path: string): string[] {
  try {
    return path.split('/').map(decodeURIComponent);
  } catch {
    throw new Problem(400, 'The path is not valid percent-encoding.');
  }
}

export const api = (ports: ApiPorts): HttpHandler =>
  httpHandler(ports, async (request) => {
    const { rawPath } = request;
    const { method } = request.requestContext.http;
    const unready = rawPath === '/readyz' && (await ports.unready?.());
    if (unready) throw new Problem(503, unready);
    if (rawPath === '/healthz' || rawPath === '/readyz') return json(200, { status: 'ok' });
    if (rawPath === '/v1/openapi.json') return json(200, openApiDocument());

    const page = await consoleResponse(ports, request);
    if (page) return page;

    const steps = stepsOf(rawPath);
    const onPath = ROUTES.filter((each) => paramsOf(each, steps));
    const route = onPath.find((each) => each.method === method);
    if (onPath.length === 0) throw new Problem(404, 'There is no such route. /v1/openapi.json lists them.');
    if (!route) throw new Problem(405, `This path takes ${onPath.map((each) => each.method).join(', ')}.`);
    return route.answer(ports, request, paramsOf(route, steps));
  });
