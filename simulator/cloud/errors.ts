import type { z } from 'zod';

/** The first code listed for a status is the one that an injected error gets by default. */
const codesByStatus: Record<number, string[]> = {
  400: ['json_error'],
  401: ['unauthorized', 'token_readonly'],
  403: ['forbidden', 'resource_limit_exceeded'],
  404: ['not_found', 'load_balancer_target_not_found'],
  405: ['method_not_allowed'],
  409: ['conflict', 'uniqueness_error'],
  410: ['deprecated_api_endpoint'],
  412: ['resource_unavailable', 'source_port_already_used', 'primary_ip_version_mismatch'],
  422: ['invalid_input'],
  423: ['locked', 'protected'],
  429: ['rate_limit_exceeded'],
  502: ['bad_gateway'],
  503: ['unavailable'],
  504: ['timeout'],
};

export function usualCode(status: number): string {
  return codesByStatus[status]?.[0] ?? 'server_error';
}

export class ApiError extends Error {
  readonly status: number;

  constructor(
    readonly code: string,
    message: string,
    readonly details: object | null = null,
  ) {
    super(message);
    this.status = Number(Object.entries(codesByStatus).find(([, codes]) => codes.includes(code))?.[0] ?? 422);
  }
}

export function invalid(name: string, message: string): ApiError {
  return new ApiError('invalid_input', `invalid input in field '${name}': ${message}`, {
    fields: [{ name, messages: [message] }],
  });
}

export function overLimit(name: string): ApiError {
  return new ApiError('resource_limit_exceeded', `${name} limit exceeded`, { limits: [{ name }] });
}

export function parse<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  const fields = result.error.issues.map(({ path, message }) => ({ name: path.join('.'), messages: [message] }));
  const names = fields.map(({ name }) => `'${name}'`).join(', ');
  throw new ApiError('invalid_input', `invalid input in field ${names}`, { fields });
}
