// Where native_entry.S finds things. The offsets are checked in lane.cc.
#pragma once

// In a Route, with which a Binding begins.
#define CHERI_JNI_ROUTE_TICKET 0
#define CHERI_JNI_ROUTE_FUNCTION 8
#define CHERI_JNI_ROUTE_METHOD 16
#define CHERI_JNI_ROUTE_REFERENCES 24

// In a Lane, with which a ThreadCalls begins.
#define CHERI_JNI_LANE_TICKET 0
#define CHERI_JNI_LANE_CELL 8
#define CHERI_JNI_LANE_ENV 16
#define CHERI_JNI_LANE_STACK_FLOOR 24
#define CHERI_JNI_LANE_COUNT 32
#define CHERI_JNI_LANE_TURNED 40
#define CHERI_JNI_LANE_STRIDE 48
#define CHERI_JNI_LANE_CALLS_LEFT 56
#define CHERI_JNI_LANE_ENVIRONMENT 64
#define CHERI_JNI_LANE_METHOD 72
#define CHERI_JNI_LANE_REFERENCES 80
#define CHERI_JNI_LANE_ENTERED 128
#define CHERI_JNI_LANE_SERIAL 136
