# shellcheck shell=bash
# Real Apache Kafka, as its jars. Sourced by tests/tools.sh.

kafka_version=4.1.1

# Puts Java 17 or later and Maven in $kafka_java and $kafka_maven: the system's, or else conda-forge's.
need_java() {
    local major
    major=$(java -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.specification.version = //p') || true
    if ((${major%%.*} + 0 >= 17)) && kafka_maven=$(command -v mvn); then
        kafka_java=$(command -v java)
    else
        conda java openjdk=17 maven=3.9
        kafka_java=${cache:?}/java/lib/jvm/bin/java kafka_maven=$cache/java/bin/mvn
    fi
}

need_kafka() {
    need_java
    local home=${cache:?}/kafka-$kafka_version
    export BULKHEAD_TEST_JAVA=$kafka_java BULKHEAD_TEST_KAFKA=$home/libs
    [[ -d $home/libs ]] && return
    rm -rf "$home"
    mkdir -p "$home"
    cat >"$home/pom.xml" <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>bulkhead</groupId><artifactId>kafka</artifactId><version>0</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>$kafka_version</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-tools</artifactId><version>$kafka_version</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
    <dependency><groupId>org.apache.logging.log4j</groupId><artifactId>log4j-core</artifactId><version>2.24.3</version></dependency>
  </dependencies>
</project>
POM
    # Only a finished download gets the name that is looked for above.
    JAVA_HOME=$(dirname "$(dirname "$(realpath "$kafka_java")")") "$kafka_maven" --batch-mode --quiet \
        --file "$home/pom.xml" dependency:copy-dependencies "-DoutputDirectory=$home/partial" \
        -DexcludeArtifactIds=log4j-slf4j-impl,log4j-1.2-api >&2
    mv "$home/partial" "$home/libs"
}
