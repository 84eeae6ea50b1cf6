package org.cherijni;

import java.util.concurrent.atomic.LongAdder;

/** What all the runs of one domain add to. */
final class DomainAccount {
  final LongAdder calls = new LongAdder();
  final LongAdder processorNanoseconds = new LongAdder();
}
