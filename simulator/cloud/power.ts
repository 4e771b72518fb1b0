import type { Call, Endpoints } from './call.js';
import { ApiError } from './errors.js';
import { listReply } from './listing.js';
import type { Project } from './project.js';
import type { PowerCall, ServerRecord, ServerStatus } from './records.js';

const transitions = {
  poweroff: { command: 'stop_server', during: 'stopping', after: 'off' },
  poweron: { command: 'start_server', during: 'starting', after: 'running' },
} as const;

export function setStatus(project: Project, server: ServerRecord, status: ServerStatus): void {
  const before = server.status;
  server.status = status;
  if (status !== before) project.events.emit('status', server, before);
  if (status !== 'running' || !server.isUnbooted || !server.image) return;
  server.isUnbooted = false;
  project.fleet.announce({ id: server.id, name: server.name, image: server.image.id, userData: server.userData });
}

export function requireUnlocked({ id, locked, status }: ServerRecord): void {
  if (locked || status === 'migrating') throw new ApiError('locked', `server ${id} is locked`);
}

function switchPower(call: Call, name: PowerCall): ReturnType<Endpoints[string]> {
  const { project } = call;
  const server = project.servers.get(call.id);
  const subject = { id: server.id, type: 'server' };
  requireUnlocked(server);
  call.requireIdle(subject, 'locked');

  const { command, during, after } = transitions[name];
  const fault = server.powerFaults?.find(({ only = name }) => only === name);
  const changes = server.status !== after && !fault?.error;
  const onEnd = (): void => {
    if (!changes) return;
    // The rescue system is armed for one boot.
    if (name === 'poweron') server.rescueEnabled = false;
    setStatus(project, server, after);
  };
  const action = call.act({ command, subject, onEnd, error: fault?.error, until: fault?.until }, () => {
    if (changes) setStatus(project, server, during);
  });
  return { status: 201, body: { action } };
}

export const powerEndpoints: Endpoints = {
  'POST /servers/{id}/actions/poweroff': (call) => switchPower(call, 'poweroff'),
  'POST /servers/{id}/actions/poweron': (call) => switchPower(call, 'poweron'),
  'GET /servers/{id}/actions': (call) => {
    const { id } = call.project.servers.get(call.id);
    return listReply(call, 'actions', call.project.actions.of({ id, type: 'server' }), (action) => action);
  },
};
