// A model server that answers from a script.

import { createServer } from "node:http";

export const KEY = "sk-key-for-browser-tests";

/** A reply that the test writes piece by piece. */
export class Drip {
  #start;
  #begun = new Promise((resolve) => {
    this.#start = resolve;
  });

  attach(stream) {
    this.#start(stream);
  }

  async write(content) {
    (await this.#begun).delta({ content });
  }

  async think(reasoning_content) {
    (await this.#begun).delta({ reasoning_content });
  }

  async end() {
    (await this.#begun).end("stop");
  }
}

function stream(response) {
  const write = (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  return {
    delta: (delta) => write({ choices: [{ index: 0, delta }] }),
    end(finish_reason) {
      write({
        choices: [{ index: 0, delta: {}, finish_reason }],
        usage: { prompt_tokens: 1400, completion_tokens: 60 },
      });
      response.end("data: [DONE]\n\n");
    },
  };
}

/** Each step is a text, a `Drip`, or `{tool, args}`. Past the script's end it says "ok". */
export async function startModel() {
  const steps = [];
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    if (request.headers.authorization !== `Bearer ${KEY}`) {
      return response.writeHead(401).end('{"error": {"message": "invalid_api_key"}}');
    }
    if (request.method === "GET") return response.end('{"data": [{"id": "large-model"}, {"id": "small-model"}]}');
    requests.push(JSON.parse(body));
    const [step, reply] = [steps.shift() ?? "ok", stream(response)];
    if (step instanceof Drip) return step.attach(reply);
    const call = {
      index: 0,
      id: `call_${requests.length}`,
      function: { name: step.tool, arguments: JSON.stringify(step.args) },
    };
    reply.delta(step.tool ? { tool_calls: [call] } : { content: step });
    reply.end(step.tool ? "tool_calls" : "stop");
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    requests,
    script: (...more) => steps.push(...more),
    close: () => server.close().closeAllConnections(),
  };
}
