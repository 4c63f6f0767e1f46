// Runs the module that is its argument, on a free port of loopback: by itself it would listen on every address.
import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.stdout.write(`${this.address().port}\n`));
};
console.log = () => {};
await import(process.argv[2]);
