"""The API's operations. Each describes a call, which a client makes with or without `await`."""
