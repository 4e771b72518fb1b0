import { z } from 'zod';
import type { Call, Endpoints } from './call.js';
import type { Collection } from './collection.js';
import { parse } from './errors.js';
import { labelsSchema } from './labels.js';
import { listReply } from './listing.js';
import type { Operation, Project } from './project.js';
import type { Resource } from './records.js';

/** What the endpoints and the console need to know about one kind of resource. */
export interface Kind<Item extends Resource, View extends object = object> {
  /** The API's name for one of them, such as `load_balancer`. */
  name: string;
  of: (project: Project) => Collection<Item>;
  view: (project: Project, item: Item) => View;
}

export const resourceName = z
  .string()
  .min(1)
  .max(128)
  .regex(/^\S(.*\S)?$/);

/** List and get. Each of `filters` is a repeatable query parameter that names a field of the record. */
export function readEndpoints<Item extends Resource>(
  kind: Kind<Item>,
  filters: (keyof Item & string)[] = [],
): Endpoints {
  const passes = (call: Call, item: Item): boolean =>
    filters.every((field) => call.request.query[field]?.includes(String(item[field])) ?? true);
  return {
    [`GET /${kind.name}s`]: (call) => {
      const items = kind
        .of(call.project)
        .all()
        .filter((item) => passes(call, item));
      return listReply(call, `${kind.name}s`, items, (item) => kind.view(call.project, item));
    },
    [`GET /${kind.name}s/{id}`]: ({ project, id }) => ({
      status: 200,
      body: { [kind.name]: kind.view(project, kind.of(project).get(id)) },
    }),
  };
}

interface UpdateRules {
  /** Fields that PUT accepts beside, or in place of, the usual name and labels. */
  fields?: z.ZodRawShape;
  conflictsWhenBusy?: boolean;
}

export function updateEndpoint<Item extends Resource>(kind: Kind<Item>, rules: UpdateRules = {}): Endpoints {
  const schema = z
    .object({ name: resourceName, labels: labelsSchema })
    .extend(rules.fields ?? {})
    .partial();
  return {
    [`PUT /${kind.name}s/{id}`]: (call) => {
      const collection = kind.of(call.project);
      const item = collection.get(call.id);
      const changes: Record<string, unknown> = parse(schema, call.body);
      if (rules.conflictsWhenBusy) call.requireIdle({ id: item.id, type: kind.name }, 'conflict');
      if (typeof changes.name === 'string') collection.requireFreeName(changes.name, item.id);
      call.write(() => Object.assign(item, changes));
      return { status: 200, body: { [kind.name]: kind.view(call.project, item) } };
    },
  };
}

/** `POST .../actions/<name>` for each operation. `commands` names the actions whose command is not that name. */
export function actionEndpoints<Item extends Resource>(
  kind: Kind<Item>,
  operations: Record<string, Operation<Item>>,
  busyCode: 'locked' | 'conflict',
  commands: Record<string, string> = {},
): Endpoints {
  const endpoints: Endpoints = {};
  for (const [name, operation] of Object.entries(operations)) {
    endpoints[`POST /${kind.name}s/{id}/actions/${name}`] = (call) => {
      const item = kind.of(call.project).get(call.id);
      const subject = { id: item.id, type: kind.name };
      call.requireIdle(subject, busyCode);
      const change = operation(call.project, item, call.body);
      return { status: 201, body: { action: call.act({ command: commands[name] ?? name, subject }, change) } };
    };
  }
  return endpoints;
}
