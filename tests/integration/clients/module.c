// A Redis module whose commands each increment their second argument, and announce different keys.
// It looks up the few functions that it needs, so it builds without Redis's header.

typedef int Handler(void* context, void** args, int count);

static void* (*call)(void* context, const char* command, const char* format, ...);
static int (*reply_with)(void* context, void* reply);
static void (*free_reply)(void* reply);

static int increment(void* context, void** args, int count) {
  void* reply = call(context, "INCR", "s", args[count - 1]);
  reply_with(context, reply);
  free_reply(reply);
  return 0;
}

int RedisModule_OnLoad(void* context) {
  int (*look_up)(const char* name, void* function) = *(void**)context;
  void (*describe)(void* context, const char* name, int version, int api);
  int (*create)(void* context, const char* name, Handler*, const char* flags, int, int, int);
  look_up("RedisModule_SetModuleAttribs", &describe);
  look_up("RedisModule_CreateCommand", &create);
  look_up("RedisModule_Call", &call);
  look_up("RedisModule_ReplyWithCallReply", &reply_with);
  look_up("RedisModule_FreeCallReply", &free_reply);
  describe(context, "test", 1, 1);
  return create(context, "test.second", increment, "write", 2, 2, 1) |
         create(context, "test.both", increment, "write", 1, 2, 1) |
         create(context, "test.denied", increment, "write", 2, 2, 1) |
         create(context, "test.keyless", increment, "write", 0, 0, 0);
}
