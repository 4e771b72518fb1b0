import { readFile } from 'node:fs/promises';
import type { ValidateFunction } from 'ajv';
import type { LoggedRequest } from './log.js';

interface SentRequest {
  request: LoggedRequest;
  userAgent: string;
  rawBody: string;
}

interface OpenApi {
  paths: Record<string, Record<string, { requestBody?: { content: Record<string, { schema: object }> } }> | undefined>;
  components: object;
}

type Validators = (method: string, path: string) => ValidateFunction | undefined;

/** Shared by all simulators of a process, for compiling takes longer than most tests. */
const loaded = new Map<string, Promise<Validators>>();

async function load(file: string): Promise<Validators> {
  // Only a checkout has ajv, and only its tests name a file.
  const { Ajv2020 } = await import('ajv/dist/2020.js');
  const ajv = new Ajv2020({ strict: false, allErrors: true, validateFormats: false, validateSchema: false });
  const { paths, components } = JSON.parse(await readFile(file, 'utf8')) as OpenApi;
  return (method, path) => {
    const template = path.replace(/\/\d+(?=\/|$)/, '/{id}');
    const schema = paths[template]?.[method.toLowerCase()]?.requestBody?.content['application/json']?.schema;
    // Ajv remembers what it has compiled by the schema's identity.
    return schema && ajv.compile(Object.assign(schema, { components }));
  };
}

/**
 * Holds Lotse's request bodies against Hetzner's OpenAPI document. The simulator itself is as lenient as the live API
 * is known to be, and HCCM and the hcloud CLI rely on that, so their requests are not held to it.
 */
export class Contract {
  private readonly sent = new Map<string, SentRequest>();

  constructor(private readonly file: string) {}

  note(exchange: SentRequest): void {
    const { api, method, path } = exchange.request;
    if (api !== 'cloud' || method === 'GET' || !/^lotse\b/.test(exchange.userAgent)) return;
    this.sent.set(`${method} ${path} ${exchange.rawBody}`, exchange);
  }

  /** Throws if a body does not fit. All the work is done here, so that it delays no start and no request. */
  async verify(): Promise<void> {
    if (this.sent.size === 0) return;
    const loading = loaded.get(this.file) ?? load(this.file);
    loaded.set(this.file, loading);
    const validatorFor = await loading;
    const violations = [...this.sent.values()].flatMap(({ request: { method, path, body = {} } }) => {
      const validate = validatorFor(method, path);
      if (!validate || validate(body)) return [];
      const errors = new Set(validate.errors?.map(({ instancePath, message }) => `  body${instancePath} ${message}`));
      return [`${method} ${path} ${JSON.stringify(body)}`, ...errors];
    });
    this.sent.clear();
    if (violations.length === 0) return;
    const heading = `Lotse sent request bodies that do not fit ${this.file}. If the test means to, set the simulator's checkBodies to false.`;
    throw new Error([heading, ...violations].join('\n'));
  }
}
