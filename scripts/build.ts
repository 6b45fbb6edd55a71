import { writeFileSync } from 'node:fs';
import * as z from 'zod';
import { openApiDocument } from '../functions/http/openapi';
import { policySchema } from '../shared/domain/policy/schema';
import { bundle } from './bundle';

await bundle({ fleetmend: 'cli/main.ts' }, 'dist', { external: ['libsql'] });
await bundle({ index: 'cli/image.ts' }, 'dist/forwarder', { outExtension: { '.js': '.mjs' } });
writeFileSync('dist/openapi.json', JSON.stringify(openApiDocument(), null, 2));
writeFileSync('dist/policy.schema.json', JSON.stringify(z.toJSONSchema(policySchema, { io: 'input' }), null, 2));
