// A remote server with its own authorization server, which lets everyone in without a question.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export async function startProtected() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const documents: Record<string, object> = {
    "/.well-known/oauth-protected-resource/mcp": { resource: `${origin}/mcp`, authorization_servers: [origin] },
    "/.well-known/oauth-authorization-server": {
      issuer: origin,
      authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`,
      registration_endpoint: `${origin}/register`,
      code_challenge_methods_supported: ["S256"],
    },
    "/register": { client_id: "console" },
    "/token": { access_token: "granted", token_type: "Bearer" },
  };
  server.on("request", async (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? "", origin);
    const send = (body: object) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(body));
    if (documents[pathname]) return send(documents[pathname]);
    if (pathname === "/authorize") {
      const location = `${searchParams.get("redirect_uri")}?code=code&state=${searchParams.get("state")}`;
      return response.writeHead(302, { location }).end();
    }
    if (pathname !== "/mcp" || request.method !== "POST") return response.writeHead(404).end();
    if (request.headers.authorization !== "Bearer granted") {
      return response.writeHead(401, { "WWW-Authenticate": "Bearer" }).end();
    }
    const { id } = (await json(request)) as { id: number };
    return send({ jsonrpc: "2.0", id, result: { supportedVersions: ["2026-07-28"], capabilities: {}, tools: [] } });
  });
  return { url: `${origin}/mcp`, close: () => server.close() };
}
